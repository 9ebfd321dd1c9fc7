"""Images for a transformers model, through its own processor and vision tower."""
