"""Users' own objectives."""
