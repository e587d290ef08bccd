"""What agents, apps and workloads share: each is a class in a user's file, named as file.py:Class."""
