"""Reads a schema's text, and finds its parts by their references."""
