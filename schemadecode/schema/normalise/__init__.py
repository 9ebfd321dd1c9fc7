"""Expands a schema into shapes: unions of simple alternatives, with no combinator left."""
