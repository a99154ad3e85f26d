"""Users' files, and folders that are written atomically."""
