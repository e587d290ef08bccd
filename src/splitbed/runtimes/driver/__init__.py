"""Takes a live run from its start to its run folder, on any runtime."""
