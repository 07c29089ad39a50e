"""Tours of the travelling salesman problem."""
