"""What ties a delegated session to the call in its parent's transcript that started it.

MCP does not tell a tool the id of its call, but the call's description is the child's title.
"""

from sessions_app.core.entries import Tool

_TOOL = "delegate_task"


def call_key(tool: Tool) -> str:
    """Empty for a call that delegates nothing."""
    return title_key(tool.subject) if tool.name.endswith(_TOOL) else ""


def title_key(title: str) -> str:
    first_line = title.partition("\n")[0]
    return f"{_TOOL} {first_line.strip()}"


SERVER_NAME = "sessionyard"


UNASKED_TOOLS = ("wait_for_task", "complete_task")
