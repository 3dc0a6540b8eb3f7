"""Writes a session's tree as a bundle, masking it on the way."""
