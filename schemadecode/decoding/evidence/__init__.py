"""What is known of each value, and how likely that makes it to be right."""
