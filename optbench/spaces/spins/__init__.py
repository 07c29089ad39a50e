"""Spins of +1 and -1 on a graph."""
