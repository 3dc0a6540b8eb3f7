"""Exporting and importing bundles."""
