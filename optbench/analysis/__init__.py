"""Compute comparisons, rankings and statistics from stored results."""
