"""Tools and their results as the MCP SDK wants them. The SDK is slow to import."""

from collections.abc import Iterable
from typing import Any

from mcp import types
from pydantic.json_schema import GenerateJsonSchema

from agents_app.delegation.definitions import RECALL_TOOLS, definitions

_READ_ONLY = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)


class _PlainSchema(GenerateJsonSchema):
    """Some models' APIs reject a union with null; an argument can simply be left out."""

    def nullable_schema(self, schema: Any) -> Any:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Any:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def tool_list(names: Iterable[str]) -> types.ListToolsResult:
    known = definitions()
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=name,
                description=known[name].description,
                input_schema=known[name].arguments.model_json_schema(schema_generator=_PlainSchema),
                annotations=_READ_ONLY if name in RECALL_TOOLS else None,
            )
            for name in names
        ]
    )


def tool_result(text: str, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
