"""Readings: passages of a source, each with a number, a date or a time that it can mean."""
