"""A job's saved rows: writing them, and reading them back."""
