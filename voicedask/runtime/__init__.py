"""Where work runs and what is kept of it: clusters, tasks and the cache."""
