"""The compressed copy of every transcript, from which pages load entries."""
