"""Judges and scores answers."""
