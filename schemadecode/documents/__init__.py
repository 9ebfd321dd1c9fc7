"""From a file to a `Document`: what a person would see of it, as text with cells and boxes."""
