"""Text below the level of schemas: regular languages, JSON spelling and the vocabulary."""
