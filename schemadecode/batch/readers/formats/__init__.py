"""Readers of the formats that hold rows."""
