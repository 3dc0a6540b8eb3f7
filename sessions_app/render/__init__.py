"""Turns sessions and untrusted text into safe HTML."""
