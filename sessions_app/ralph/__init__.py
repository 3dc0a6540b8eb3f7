"""Runs of the Ralph loop, matched to their sessions."""
