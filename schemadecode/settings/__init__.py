"""What a caller may set. Everything is checked here, so that no bad value reaches the model."""
