"""The journal: all that happens to a driven session, one record a line."""
