"""Long documents: splits them into pieces, and merges the pieces' records."""
