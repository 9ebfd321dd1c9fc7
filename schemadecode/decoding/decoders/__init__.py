"""The state of one answer, for each kind of answer."""
