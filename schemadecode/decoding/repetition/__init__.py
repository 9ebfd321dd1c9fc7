"""What counts as saying something again, and what a source excuses."""
