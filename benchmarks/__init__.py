"""Measure Sessionyard against agentsview, and against itself as the history grows."""
