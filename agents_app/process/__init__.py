"""Starts agent processes, and makes sure that their commands end with them."""
