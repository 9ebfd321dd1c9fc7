"""Routes into other people's loops: transformers, Outlines and hosted models."""
