"""Serves the delegation tools with the MCP SDK. Slow to import, so do that in a thread."""

from importlib.metadata import version
from typing import Any

from anyio import CancelScope
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from agents_app.delegation import CALLER, tools
from agents_app.delegation.mcp_types import tool_list, tool_result
from agents_app.runtime.supervisor import supervisor
from sessions_app.core.errors import UserError
from sessions_app.journal.delegation import SERVER_NAME

Context = ServerRequestContext[Any, Any]
_MAX_REQUEST_BYTES = 16 * 2**20
_running: dict[tuple[str, object], CancelScope] = {}  # by caller and request id


def session_manager() -> StreamableHTTPSessionManager:
    server = Server(
        SERVER_NAME,
        version=version("sessionyard"),
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
    )
    server.add_notification_handler(
        "notifications/cancelled", types.CancelledNotificationParams, _cancel_call
    )
    return StreamableHTTPSessionManager(
        server,
        stateless=True,
        json_response=True,
        json_cancel_on_disconnect=True,
        max_request_body_size=_MAX_REQUEST_BYTES,
    )


def _caller_id(context: Context) -> str:
    assert context.request is not None
    return str(context.request.scope[CALLER])


async def _offered(context: Context) -> tools.Tools:
    caller = await supervisor.load(_caller_id(context))
    if caller is None or caller.state.ended:
        raise MCPError(types.INVALID_REQUEST, "Your session has ended")
    return tools.DrivenCaller(caller).tools()


async def _list_tools(context: Context, _: object) -> types.ListToolsResult:
    return tool_list(await _offered(context))


async def _call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
    offered, key = await _offered(context), (_caller_id(context), context.request_id)
    if call.name not in offered:
        raise MCPError(types.INVALID_PARAMS, tools.not_offered(call.name, offered))
    try:
        with CancelScope() as _running[key]:
            return tool_result(await tools.call(offered, call.name, call.arguments or {}))
        return tool_result("The call was cancelled", is_error=True)
    except UserError as error:
        return tool_result(str(error), is_error=True)
    finally:
        _running.pop(key, None)


async def _cancel_call(context: Context, notice: types.CancelledNotificationParams) -> None:
    """A stateless SDK server ignores this, and would hand a result to a call that nobody awaits."""
    if scope := _running.get((_caller_id(context), notice.request_id)):
        scope.cancel()
