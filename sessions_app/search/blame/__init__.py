"""From a line of code to the session, prompt and edit that wrote it."""
