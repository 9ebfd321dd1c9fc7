"""From a request's bytes to the sequences that answer it."""
