"""What must be remembered between a transcript's records. Every collection is bounded."""

from typing import Literal

from sessions_app.core.items import Turn
from sessions_app.readers.state import SessionState


class ClaudeCodeState(SessionState):
    teammate: str = ""  # name@team, if the session is one
    fork: bool = False
    outcome: Turn | None = None  # of a subagent, from its sidecar
    opening: Literal["", "other", "typed"] = ""  # the best kind of prompt so far

    # The last visible record and the hidden ones since. A record on another branch maps to the
    # record that it branches from; the others map to "".
    tip: dict[str, str] = {}
    branches: dict[str, str] = {}  # by uuid: the parent of the prompt that followed that record
    prompts: dict[
        int, bool
    ] = {}  # checksums of their uuids, to detect a prompt that is written twice

    queued: dict[str, int] = {}  # checksums of undelivered prompts, by their entries' keys
    absorbed: list[str] = []  # those of the keys that were put into the running turn
    tasks: dict[str, tuple[int, str]] = {}  # by open call: its prompt's checksum and description
    sidechains: dict[str, str] = {}  # the session key of recent inline records, by their uuid
