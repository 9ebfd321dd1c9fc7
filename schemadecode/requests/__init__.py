"""A schema with its settings: what is asked of a model, whichever front door it came through."""
