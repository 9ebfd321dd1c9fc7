"""The rules that refuse a token, or steer to another."""
