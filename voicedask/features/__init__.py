"""One file of array kernels per feature family, and one Dask wrapper for all of them."""
