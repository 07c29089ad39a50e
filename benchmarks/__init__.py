"""The benchmarks behind the figures in docs/. `make bench` runs all of them, and `make bench ONLY=name` runs one."""
