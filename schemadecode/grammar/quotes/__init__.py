"""Keeps quoted strings to the passages of a source."""
