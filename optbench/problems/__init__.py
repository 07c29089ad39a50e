"""The benchmark suites, which `optbench.registry` lists by name."""
