"""Chooses between whole values, and goes back when one loses."""
