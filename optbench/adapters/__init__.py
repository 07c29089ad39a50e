"""Optimisers that are not ours: users' own, and baselines from libraries."""
