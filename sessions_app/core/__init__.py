"""Domain types and small services that every layer may use. No Django."""
