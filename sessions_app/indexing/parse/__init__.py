"""Reads and archives sources, in worker processes if there are many. No Django."""
