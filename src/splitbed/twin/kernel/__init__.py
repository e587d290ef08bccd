"""The twin's event loop, compiled with numba. It follows each task from its arrival to its result.

All state lies in the arrays of `state.World`. The loop runs until a set time, or until it needs Python:
for an agent's decision, a migration's message, a traced link or more room.
"""
