"""One request from its first token to its last: matcher, guards, roles, loops and closing."""
