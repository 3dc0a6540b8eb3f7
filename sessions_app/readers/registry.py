"""The readers. A new store adds one line here."""

from functools import cache
from pkgutil import resolve_name
from typing import Any

from sessions_app.readers.base import Reader

JOURNAL = "journal"
IMPORT = "import"

# By name, so that an index worker loads only the readers that it needs.
READERS = {
    JOURNAL: "sessions_app.readers.journal:JournalReader",
    "claude-code": "sessions_app.readers.claude_code:ClaudeCodeReader",
    "opencode": "sessions_app.readers.opencode:OpenCodeReader",
    "codex": "sessions_app.readers.codex:CodexReader",
    "qwen-code": "sessions_app.readers.qwen_code:QwenCodeReader",
    "gemini-cli": "sessions_app.readers.gemini_cli:GeminiCliReader",
    "wave": "sessions_app.readers.wave:WaveReader",
    "openagents": "sessions_app.readers.openagents:OpenAgentsReader",
    IMPORT: "sessions_app.readers.imported:ImportReader",
}
AGENTS = tuple(name for name in READERS if name not in (JOURNAL, IMPORT))


@cache
def reader(name: str) -> Reader[Any]:
    instance: Reader[Any] = resolve_name(READERS[name])()
    return instance


def agent_label(agent: str) -> str:
    if agent in AGENTS:
        return reader(agent).label
    from sessions_app.readers.labels import configured_label  # index workers need no pydantic

    return configured_label(agent) or agent
