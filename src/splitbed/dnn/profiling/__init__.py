"""What each cut costs, and how codecs compare."""
