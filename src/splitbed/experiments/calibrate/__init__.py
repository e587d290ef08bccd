"""Fits device profiles and links to a user's measurements, and checks the twin on rows that were held out."""
