"""Users' files to arrays and tables. Nothing here knows Dask or Zarr."""
