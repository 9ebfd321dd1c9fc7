"""A cursor, and how one step moves it on."""
