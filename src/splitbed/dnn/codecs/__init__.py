"""How images and features travel."""
