"""The Python API. `optbench` itself gives its names."""
