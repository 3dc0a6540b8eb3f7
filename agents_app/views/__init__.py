"""The pages and buttons that drive agents."""
