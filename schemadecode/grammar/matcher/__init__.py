"""The exact matcher, which follows a text through the graph byte by byte."""
