"""A schema as a prompt shows it."""
