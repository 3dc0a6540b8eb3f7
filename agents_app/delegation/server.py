"""Serves the delegation tools with the MCP SDK. Slow to import, so do that in a thread."""

from importlib.metadata import version
from typing import Any

from anyio import CancelScope
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import ValidationError
from pydantic.json_schema import GenerateJsonSchema

from agents_app.delegation import CALLER, tools
from agents_app.runtime.runner import Runner
from agents_app.runtime.supervisor import supervisor
from sessions_app.core.errors import UserError, describe_validation_error
from sessions_app.journal.delegation import SERVER_NAME

Context = ServerRequestContext[Any, Any]
_MAX_REQUEST_BYTES = 16 * 2**20
_running: dict[tuple[str, object], CancelScope] = {}  # by caller and request id


class _PlainSchema(GenerateJsonSchema):
    """Some models' APIs reject a union with null; an argument can simply be left out."""

    def nullable_schema(self, schema: Any) -> Any:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Any:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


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


async def _caller(context: Context) -> Runner:
    caller = await supervisor.load(_caller_id(context))
    if caller is None or caller.state.ended:
        raise MCPError(types.INVALID_REQUEST, "Your session has ended")
    return caller


async def _list_tools(context: Context, _: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=tool.arguments.model_json_schema(schema_generator=_PlainSchema),
            )
            for name, tool in tools.offered(await _caller(context)).items()
        ]
    )


async def _call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
    caller = await _caller(context)
    offered = tools.offered(caller)
    if call.name not in offered:
        problem = f"You are not offered {call.name}; your tools are {', '.join(offered)}"
        raise MCPError(types.INVALID_PARAMS, problem)
    tool, key = offered[call.name], (caller.id, context.request_id)
    try:
        arguments = tool.arguments.model_validate(call.arguments or {})
        with CancelScope() as _running[key]:
            return _tool_result(await tool.run(caller, arguments))
        return _tool_result("The call was cancelled", is_error=True)
    except ValidationError as error:
        return _tool_result(describe_validation_error(error), is_error=True)
    except UserError as error:
        return _tool_result(str(error), is_error=True)
    finally:
        _running.pop(key, None)


async def _cancel_call(context: Context, notice: types.CancelledNotificationParams) -> None:
    """A stateless SDK server ignores this, and would hand a result to a call that nobody awaits."""
    if scope := _running.get((_caller_id(context), notice.request_id)):
        scope.cancel()


def _tool_result(text: str, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
