"""A wave-agent message and its blocks, which every layout shares."""

from typing import Any

import msgspec
from msgspec import Struct

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Image, Json, Kind
from sessions_app.core.records import milliseconds
from sessions_app.readers import fields

KNOWN_BLOCKS = frozenset({
    "text", "reasoning", "tool", "subagent", "bang", "command_output", "error", "compact",
    "compress", "image", "memory", "diff", "file_history", "task_notification",
})  # fmt: skip


class _ToolImage(Struct, rename="camel"):
    data: str
    media_type: str | None = None


class WaveBlock(Struct, rename="camel"):
    type: str
    content: str | None = None
    custom_command_content: str | None = None
    source: str | None = None
    image_urls: list[str] = []

    id: str | None = None
    name: str | None = None
    parameters: Any = None
    result: str | None = None
    short_result: str | None = None
    success: bool | None = None
    error: Any = None
    stage: str | None = None
    is_running: bool = False
    images: list[_ToolImage] = []
    timestamp: Any = None

    command: str = ""
    output: str = ""
    exit_code: Any = None
    summary: str = ""
    status: str = ""

    subagent_id: str = ""
    subagent_name: str = ""
    session_id: str | None = None
    messages: list[Json] = []

    @property
    def unfinished(self) -> bool:
        return self.is_running or self.stage not in (None, "end")


class WaveMessage(Struct, rename="camel"):
    role: str
    blocks: list[WaveBlock]
    id: str = ""
    timestamp: Any = None
    usage: Json = {}
    is_meta: bool = False


def parse(record: Json) -> WaveMessage:
    blocks = [_plain_block(block) for block in record["blocks"]]
    return msgspec.convert(_without_nulls(record) | {"blocks": blocks}, WaveMessage)


def _plain_block(block: Json) -> Json:
    if block["type"] not in KNOWN_BLOCKS:
        return {"type": block["type"]}
    # The earliest files keep a tool's name, id and outcome under "attributes".
    return _without_nulls(fields.mapping(block.get("attributes")) | block)


def _without_nulls(members: Json) -> Json:
    return {name: value for name, value in members.items() if value is not None}


def entries(message: WaveMessage) -> list[Entry]:
    found: list[Entry] = []
    for block in message.blocks:
        if block.type == "image":
            _attach_images(found, block, message)
        else:
            found += _block_entries(block, message)
    for entry in found:
        entry.time = entry.time or milliseconds(message.timestamp)
        if entry.kind is Kind.REPLY:
            entry.model = fields.text(message.usage.get("model"))
    return found


def _block_entries(block: WaveBlock, message: WaveMessage) -> list[Entry]:
    content = block.content or ""
    match block.type:
        case "text":
            kind, injected = _text_kind(block, message), block.custom_command_content
            found = fields.user_entries(content) if kind is Kind.PROMPT else [Entry(kind, content)]
            return [
                *(found if content.strip() else []),
                *([Entry(Kind.CONTEXT, injected)] if injected else []),
            ]
        case "reasoning" if content.strip():
            return [Entry(Kind.THINKING, content)]
        case "tool":
            return _tool_entries(block)
        case "bang" | "command_output":
            # The user ran it, not the model, so it is no tool call.
            code = fields.exit_code(block.exit_code)
            outcome = f" (exit {code})" if code else ""
            return [
                Entry(Kind.NOTICE, f"! {block.command}{outcome}", exit_code=code),
                *([Entry(Kind.CONTEXT, block.output)] if block.output else []),
            ]
        case "error":
            return [Entry(Kind.ERROR, content)]
        case "compact" | "compress":
            return [Entry(Kind.COMPACTION, content)]
        case "memory":
            return [Entry(Kind.NOTICE, f"Memory: {content}")]
        case "task_notification":
            return [
                Entry(Kind.NOTICE, f"Background task {block.status}: {block.summary}"),
                *([Entry(Kind.CONTEXT, block.result)] if block.result else []),
            ]
    return []


def _text_kind(block: WaveBlock, message: WaveMessage) -> Kind:
    if message.is_meta or block.source == "hook":
        return Kind.CONTEXT
    return Kind.PROMPT if message.role == "user" else Kind.REPLY


def _tool_entries(block: WaveBlock) -> list[Entry]:
    name = block.name or "tool"
    call = tool_calls.call(name, block.parameters, block.id or name)
    if block.unfinished:
        return [call]
    error = fields.text(block.error)
    output = block.result or block.short_result or ""
    result = Entry(
        Kind.RESULT,
        output if error in output else f"{output}\n{error}".lstrip("\n"),
        time=milliseconds(block.timestamp),
        call_id=call.call_id,
        failed=block.success is False or bool(error),
        overwrote=output.startswith("File overwritten"),
        images=[Image(image.media_type or "image/png", image.data) for image in block.images],
    )
    return [call, result]


def _attach_images(found: list[Entry], block: WaveBlock, message: WaveMessage) -> None:
    """Pictures go with the text before them. One that is only named is never opened."""
    if not found:
        found.append(Entry(_text_kind(block, message)))
    for url in block.image_urls:
        if image := fields.inline_image(url):
            found[-1].images.append(image)
        else:
            found[-1].text = f"{found[-1].text}\n[image: {url}]".lstrip("\n")
