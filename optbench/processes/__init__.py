"""Worker processes: starting them, calling them and killing them with their descendants."""
