"""The team server, and both ends of the link between it and a machine."""
