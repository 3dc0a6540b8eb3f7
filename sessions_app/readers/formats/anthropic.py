"""Messages in the form of Anthropic's API: content blocks, tool results and token counts."""

from collections.abc import Iterator

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Image, Json, Kind
from sessions_app.core.items import Usage
from sessions_app.core.tool_calls import ToolNames
from sessions_app.readers.fields import count, mapping, objects, text, user_entries

FORMAT_VERSION = 1  # part of its readers' versions: raise it when a change here alters results
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")


def entries(role: str, content: object, names: ToolNames | None = None) -> Iterator[Entry]:
    """A whole message. Tool results come under the user's role."""
    if role == "assistant":
        yield from filter(None, (assistant_block(block, names) for block in blocks(content)))
        return
    yield from (result(block) for block in objects(content) if block.get("type") == "tool_result")
    typed = [text(block.get("text")) for block in blocks(content) if block.get("type") == "text"]
    yield from user_entries(*typed, images=images(content))


def blocks(content: object) -> list[Json]:
    """Content is a string or a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def plain_text(content: object) -> str:
    if isinstance(content, str):
        return content
    members = [content] if isinstance(content, dict) else objects(content)  # as an advisor answers
    return "\n".join(filter(None, map(_block_text, members)))


def _block_text(block: Json) -> str:
    if "text" in block:
        return text(block["text"])
    names = ("tool_name", "title", "url", "error_code")
    return " ".join(filter(None, (text(block.get(name)) for name in names)))


def images(content: object) -> list[Image]:
    sources = (mapping(b.get("source")) for b in objects(content) if b.get("type") == "image")
    return [
        Image(text(source.get("media_type")), data)
        for source in sources
        if (data := text(source.get("data")))
    ]


def assistant_block(block: Json, names: ToolNames | None = None) -> Entry | None:
    block_type = text(block.get("type"))
    if block_type in _CALL_BLOCKS:
        name, call_id = text(block.get("name")), text(block.get("id"))
        return tool_calls.call(name, block.get("input"), call_id, names=names)
    if block_type in ("text", "thinking"):
        body = text(block.get(block_type))
        if body and not body.isspace() and body != "(no content)":
            return Entry(Kind.REPLY if block_type == "text" else Kind.THINKING, body)
    elif block_type.endswith("_tool_result"):
        return result(block)
    return None


def result(block: Json) -> Entry:
    content = block.get("content")
    entry = Entry(Kind.RESULT, plain_text(content), call_id=text(block.get("tool_use_id")))
    if not isinstance(content, str):
        entry.images = images(content)
    entry.failed = bool(block.get("is_error")) or "error_code" in mapping(content)
    return entry


def usage(counts: Json, key: str = "", model: str = "") -> Usage:
    cache_write = count(counts.get("cache_creation_input_tokens"))
    for_an_hour = count(mapping(counts.get("cache_creation")).get("ephemeral_1h_input_tokens"))
    return Usage(
        key,
        model,
        input=count(counts.get("input_tokens")),
        cache_read=count(counts.get("cache_read_input_tokens")),
        cache_write=cache_write,
        cache_write_hour=min(for_an_hour, cache_write),
        output=count(counts.get("output_tokens")),
    )
