"""One reader for each agent's store. No Django."""
