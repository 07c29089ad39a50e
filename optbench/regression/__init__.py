"""`optbench check`: test whether an algorithm performs worse than its stored baseline."""
