"""Agent processes, and making sure that all they started ends with them."""
