"""Lets a driven session hand work to any agent, through tools that are served over MCP."""

SERVER_NAME = "sessionyard"
UNASKED_TOOLS = ("wait_for_task", "complete_task")
