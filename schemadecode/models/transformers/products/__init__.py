"""Matrix products with weights that are packed once, in floats or in 8 bits."""
