"""Verifies and imports bundles, which are untrusted."""
