"""Image sets with their labels and splits."""
