"""Ways to put a pass through the model's own layers."""
