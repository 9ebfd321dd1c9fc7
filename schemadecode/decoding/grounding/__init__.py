"""Ties an answer to its source: copies and spans."""
