"""From running sequences to OpenAI's replies."""
