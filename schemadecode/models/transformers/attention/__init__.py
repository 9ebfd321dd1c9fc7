"""Attention over the cache's blocks, in place of the model's own."""
