"""Searches whose evaluations are data: `Search`, and `minimize` with a journal or workers."""
