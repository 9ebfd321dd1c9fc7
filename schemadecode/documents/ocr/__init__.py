"""The words and the ruled lines of a picture."""
