"""From a JSON Schema to a graph of the values that it admits. Nothing here imports torch."""
