"""Real vectors between bounds."""
