"""Units as processes on loopback."""
