"""The MCP server that `sessionyard connect` registers. Each agent runs one."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from agents_app.delegation.definitions import DELEGATE, RECALL_TOOLS, WAIT
from agents_app.delegation.mcp_types import tool_list, tool_result
from agents_app.delegation.tool_socket import ToolRequest, ask_server
from sessions_app.core.errors import UserError
from sessions_app.journal.delegation import SERVER_NAME

Context = ServerRequestContext[Any, Any]
_LIST_SECONDS = 2  # a slow server must not hold up the agent's start
_indexing = asyncio.Lock()
_NOT_RUNNING = "Sessionyard is not running. Ask the user to start it with `sessionyard`."


async def serve(bring_up_to_date: Callable[[], None]) -> None:
    """The function starts Django and indexes, which is needed only while no server runs."""
    server = Server(
        SERVER_NAME,
        version=version("sessionyard"),
        on_list_tools=_list_tools,
        on_call_tool=partial(_call_tool, bring_up_to_date),
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


async def _list_tools(context: Context, _: object) -> types.ListToolsResult:
    with suppress(TimeoutError):
        reply = await asyncio.wait_for(ask_server(ToolRequest()), _LIST_SECONDS)
        if reply and not reply.is_error:
            return tool_list(reply.offered)
    # The server may be running by the time that a task is delegated.
    return tool_list([DELEGATE, WAIT, *RECALL_TOOLS])


async def _call_tool(
    bring_up_to_date: Callable[[], None], context: Context, call: types.CallToolRequestParams
) -> types.CallToolResult:
    thread_id = str((call.meta or {}).get("threadId") or "")
    reply = await ask_server(ToolRequest(call.name, call.arguments or {}, thread_id))
    if reply:
        return tool_result(reply.text, reply.is_error)
    if call.name not in RECALL_TOOLS:
        return tool_result(_NOT_RUNNING, is_error=True)
    try:
        async with _indexing:
            await asyncio.to_thread(bring_up_to_date)
        from agents_app.delegation import tools  # these need Django
        from agents_app.delegation.recall_tools import recall_tools

        offered = recall_tools.for_caller(str(Path.cwd()))
        return tool_result(await tools.call(offered, call.name, call.arguments or {}))
    except UserError as error:
        return tool_result(str(error), is_error=True)
