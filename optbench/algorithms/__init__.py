"""The built-in algorithms, one module or small package for each. `optbench.registry` lists them."""
