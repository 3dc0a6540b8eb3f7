"""Lets a session hand work to any agent, through tools that are served over MCP."""

CALLER = "sessionyard.caller"  # in the ASGI scope: the id of the session that calls
