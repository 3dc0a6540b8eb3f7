"""The delegation tools' names, and the key that links a child session to its parent's call.

MCP does not tell a tool the id of its call, but the call's description is the child's title.
"""

from sessions_app.core.entries import Tool

SERVER_NAME = "sessionyard"  # of the MCP server
PREAPPROVED_TOOLS = ("wait_for_task", "complete_task")  # these never need the user's permission
_TOOL = "delegate_task"


def call_key(tool: Tool) -> str:
    """Empty for a call that delegates nothing."""
    return title_key(tool.subject) if tool.name.endswith(_TOOL) else ""


def title_key(title: str) -> str:
    first_line = title.partition("\n")[0]
    return f"{_TOOL} {first_line.strip()}"
