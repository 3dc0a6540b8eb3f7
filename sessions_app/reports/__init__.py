"""Totals across sessions and stores."""
