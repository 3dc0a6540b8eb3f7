"""Add Sessionyard's hooks, plugin and MCP server to the agents' own settings, and remove them."""
