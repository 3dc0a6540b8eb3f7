"""Mask secrets, home folders and chosen words in text that leaves the machine. No Django."""
