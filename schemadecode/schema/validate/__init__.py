"""Checks of a schema itself, and the last check of a finished value."""
