"""Speech biomarkers of depression and anxiety, on Dask. A research tool, not a diagnosis."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, so that `--help` imports no array library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
