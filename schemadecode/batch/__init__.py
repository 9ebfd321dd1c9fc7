"""Extraction jobs: reading, running, saving and resuming."""
