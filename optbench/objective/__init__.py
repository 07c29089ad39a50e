"""Users' functions: loading them, what they depend on, carrying them to workers, and the journal of their values."""
