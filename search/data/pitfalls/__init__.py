"""Finds what in a table would flatter a score or mislead a search."""
