"""Writes parsed batches to the index."""
