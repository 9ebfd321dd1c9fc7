"""A reader for each format. Nothing that a file refers to is fetched, and nothing in it is run."""
