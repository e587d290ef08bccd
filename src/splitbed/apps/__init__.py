"""Apps: the user's code that runs in a service, and the state that splitbed keeps for it."""
