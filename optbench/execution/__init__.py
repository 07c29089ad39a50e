"""Run the trials of a config: the plan, the local worker pool and the Dask backend."""
