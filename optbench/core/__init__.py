"""The concepts that every other layer shares: counter, space, problem and algorithm."""
