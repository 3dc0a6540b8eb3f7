"""Write one transcript in the format of Claude Code 2.1, counting what goes into it.

An assistant message takes one line per content block; each repeats the message id and usage. In
some messages the earlier lines hold a partial output_tokens, so the last line is the one to count.
"""

import base64
import json
import os
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.store.calls import Call, Json
from benchmarks.store.text import Faker

VERSION = "2.1.228"

encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


@dataclass
class Session:
    """What a root transcript and its subagents share."""

    fake: Faker
    id: str
    cwd: str
    branch: str
    path: Path
    counts: Counter[str] = field(default_factory=Counter)
    subagents: list[Json] = field(default_factory=list)
    needles: list[Json] = field(default_factory=list)


class Transcript:
    """Writes one JSONL file: a root conversation or a subagent's."""

    def __init__(
        self, session: Session, clock: float, model: str, agent_id: str = "", depth: int = 0
    ) -> None:
        self.session = session
        self.fake = session.fake
        self.rng = session.fake.rng
        self.clock = clock
        self.model = model
        self.agent_id = agent_id
        self.depth = depth
        self.path = session.path
        if agent_id:
            self.path = session.path.with_suffix("") / "subagents" / f"agent-{agent_id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.file = self.path.open("wb")
        self.last_uuid: str | None = None
        self.prompt_id = ""
        self.tool_calls = 0
        self.cached_tokens = 0
        self.fresh_tokens = 15_000

    def close(self) -> None:
        self.file.close()
        os.utime(self.path, (self.clock, self.clock))

    def timestamp(self) -> str:
        moment = datetime.fromtimestamp(self.clock, UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def write(self, record: Json) -> None:
        self.session.counts["bytes"] += self.file.write(encode(record).encode() + b"\n")
        self.session.counts["lines"] += 1

    def chain(self, kind: str, **fields: Any) -> str:
        """Write a record as the child of the previous one, and return its uuid."""
        record_id = self.fake.uuid()
        self.write(
            {
                "parentUuid": self.last_uuid,
                "isSidechain": bool(self.agent_id),
                **({"agentId": self.agent_id} if self.agent_id else {}),
                "type": kind,
                **fields,
                "uuid": record_id,
                "timestamp": self.timestamp(),
                "userType": "external",
                "entrypoint": "cli",
                "cwd": self.session.cwd,
                "sessionId": self.session.id,
                "version": VERSION,
                "gitBranch": self.session.branch,
            }
        )
        self.last_uuid = record_id
        return record_id

    def user(self, content: str | list[Json], **fields: Any) -> str:
        self.fresh_tokens += len(str(content)) // 4
        message = {"role": "user", "content": content}
        return self.chain("user", promptId=self.prompt_id, message=message, **fields)

    def prompt(self, text: str) -> None:
        self.clock += self.fake.size(60, 1.0, 900)
        self.prompt_id = self.fake.uuid()
        prompt_uuid = self.user(text, origin={"kind": "human"}, promptSource="typed")
        self.session.counts["user_prompts"] += 1
        snapshot = {
            "messageId": prompt_uuid,
            "trackedFileBackups": {},
            "timestamp": self.timestamp(),
        }
        self.write(
            {
                "type": "file-history-snapshot",
                "messageId": prompt_uuid,
                "snapshot": snapshot,
                "isSnapshotUpdate": False,
            }
        )

    def assistant(self, blocks: list[Json]) -> list[str]:
        """Write one message, a line per block, and return the lines' uuids."""
        usage = {
            "input_tokens": self.rng.randint(1, 12),
            "cache_creation_input_tokens": self.fresh_tokens,
            "cache_read_input_tokens": self.cached_tokens,
            "output_tokens": 10 + len(str(blocks)) // 5,
        }
        self.session.counts.update(usage, assistant_messages=1, assistant_lines=len(blocks))
        self.cached_tokens += self.fresh_tokens
        self.fresh_tokens = usage["output_tokens"]
        message_id, request_id = self.fake.api_id("msg"), self.fake.api_id("req")
        early = usage | {"output_tokens": 5} if self.rng.random() < 0.15 else usage
        stop_reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
        uuids = []
        for block in blocks:
            last = block is blocks[-1]
            self.clock += self.rng.uniform(0.3, 4)
            message = {
                "model": self.model,
                "id": message_id,
                "type": "message",
                "role": "assistant",
                "content": [block],
                "stop_reason": stop_reason if last else None,
                "stop_sequence": None,
                "usage": {**(usage if last else early), "service_tier": "standard"},
            }
            uuids.append(self.chain("assistant", message=message, requestId=request_id))
        return uuids

    def thinking(self, text: str) -> Json:
        signature = base64.b64encode(self.rng.randbytes(150 + len(text) // 2)).decode()
        return {"type": "thinking", "thinking": text, "signature": signature}

    def say(self, text: str) -> None:
        self.assistant([text_block(text)])

    def request(self, calls: list[Call]) -> list[tuple[str, str]]:
        """Write a message making the calls; return each one's id and line uuid."""
        blocks = []
        if self.rng.random() < 0.35:
            blocks.append(self.thinking(self.fake.prose(5)))
        if self.rng.random() < 0.5:
            blocks.append(text_block(self.fake.prose(1)))
        ids = [self.fake.api_id("toolu") for _ in calls]
        for call_id, call in zip(ids, calls, strict=True):
            blocks.append(
                {"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments}
            )
        self.tool_calls += len(calls)
        self.session.counts["tool_calls"] += len(calls)
        return list(zip(ids, self.assistant(blocks)[-len(calls) :], strict=True))

    def answer(self, call: Call, call_id: str, source_uuid: str) -> None:
        self.clock += self.rng.uniform(0.05, 8 if call.name == "Bash" else 0.3)
        block: Json = {"tool_use_id": call_id, "type": "tool_result", "content": call.output}
        if call.failed:
            block["is_error"] = True
        before = self.session.counts["bytes"]
        self.user([block], toolUseResult=call.detail, sourceToolAssistantUUID=source_uuid)
        self.session.counts.update(
            tool_errors=int(call.failed), tool_result_bytes=self.session.counts["bytes"] - before
        )

    def run(self, calls: list[Call]) -> None:
        for call, (call_id, source_uuid) in zip(calls, self.request(calls), strict=True):
            self.answer(call, call_id, source_uuid)

    def compact(self) -> None:
        previous, self.last_uuid = self.last_uuid, None
        self.chain(
            "system",
            subtype="compact_boundary",
            content="Conversation compacted",
            logicalParentUuid=previous,
            compactMetadata={"trigger": "auto", "preTokens": self.cached_tokens},
        )
        self.cached_tokens, self.fresh_tokens = 0, 15_000
        self.user(self.fake.report(), isCompactSummary=True, isVisibleInTranscriptOnly=True)
        self.session.counts["compactions"] += 1
