"""Finds the text that finishes a document."""
