"""The graph of the values that a schema admits, which masks and guards work from."""
