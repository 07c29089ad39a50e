"""Real vectors between bounds, with several objectives."""
