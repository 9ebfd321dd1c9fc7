"""Runs a model for many requests at once."""
