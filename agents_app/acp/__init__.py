"""The Agent Client Protocol. Its messages become the journal's types here and nowhere else."""
