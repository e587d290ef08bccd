"""Kinds of workload: how an input is loaded, an output finished and a task scored."""
