"""The team server's wiring: its settings, URLs, access and start."""
