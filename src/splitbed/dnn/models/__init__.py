"""Building a model, cutting it, and the folders that hold its segments."""
