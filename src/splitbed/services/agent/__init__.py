"""The agent service: runs one slot's agent."""
