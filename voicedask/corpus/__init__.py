"""The Zarr store of frames, how it is filled, and the cohort that a study reads from it."""
