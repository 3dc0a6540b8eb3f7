"""The MCP server that `sessionyard connect` registers. Each agent runs one; it loads no Django."""

import asyncio
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from agents_app.delegation.definitions import DELEGATE, WAIT
from agents_app.delegation.mcp_types import tool_list, tool_result
from agents_app.delegation.tool_socket import ToolRequest, ask_server
from sessions_app.journal.delegation import SERVER_NAME

Context = ServerRequestContext[Any, Any]
_LIST_SECONDS = 2  # a slow server must not hold up the agent's start
_NOT_RUNNING = "Sessionyard is not running. Ask the user to start it with `sessionyard`."


async def serve() -> None:
    server = Server(
        SERVER_NAME,
        version=version("sessionyard"),
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


async def _list_tools(context: Context, _: object) -> types.ListToolsResult:
    with suppress(TimeoutError):
        reply = await asyncio.wait_for(ask_server(ToolRequest()), _LIST_SECONDS)
        if reply and not reply.is_error:
            return tool_list(reply.offered)
    return tool_list([DELEGATE, WAIT])  # the server may be running by the time they are called


async def _call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
    thread_id = str((call.meta or {}).get("threadId") or "")
    reply = await ask_server(ToolRequest(call.name, call.arguments or {}, thread_id))
    return tool_result(reply.text, reply.is_error) if reply else tool_result(_NOT_RUNNING, True)
