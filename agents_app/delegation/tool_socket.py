"""How `sessionyard mcp` reaches the server: one line of JSON each way on a Unix socket.

There is no credential to steal or forge: the kernel tells the server which process is calling.
"""

import asyncio
from pathlib import Path

import msgspec
from msgspec import Struct

from sessions_app.core import paths, unix_sockets
from sessions_app.core.entries import Json

MAX_LINE_BYTES = 16 * 2**20


class ToolRequest(Struct):
    name: str = ""  # empty asks which tools are offered
    arguments: Json = {}
    thread_id: str = ""  # Codex names the calling session


class ToolReply(Struct):
    text: str = ""
    is_error: bool = False
    offered: list[str] = []


def path() -> Path:
    return paths.terminals() / "tools.sock"


async def ask_server(request: ToolRequest) -> ToolReply | None:
    """None if no server is running. Cancelling this cancels the call."""
    try:
        with unix_sockets.short_address(path()) as address:
            reader, writer = await asyncio.open_unix_connection(address, limit=MAX_LINE_BYTES)
    except OSError:
        return None
    try:
        writer.write(msgspec.json.encode(request) + b"\n")
        return msgspec.json.decode(await reader.readline(), type=ToolReply)
    except (OSError, msgspec.DecodeError):
        return ToolReply("Sessionyard stopped before it answered.", is_error=True)
    finally:
        writer.close()
