"""Bit strings and permutations, with a black-box objective."""
