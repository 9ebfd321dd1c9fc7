"""The runs of like rows in a text."""
