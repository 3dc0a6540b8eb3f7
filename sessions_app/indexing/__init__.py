"""Keeps the index in step with the stores: scan, parse, write."""
