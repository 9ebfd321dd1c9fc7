"""What may refuse or redirect a token that the mask allows."""
