"""Finds the stores, their sources, and what has changed in them."""
