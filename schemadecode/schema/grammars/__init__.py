"""Regular expressions, Lark, GBNF and lists of choices, all as Lark for llguidance."""
