"""The account of a list that the model writes itself."""
