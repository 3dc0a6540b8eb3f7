"""Write invented sessions as Codex's rollout files."""

import os
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.store.calls import Json
from benchmarks.store.neutral import NeutralSession, Step
from benchmarks.store.text import Faker
from benchmarks.store.transcript import encode

_MODEL = "gpt-5.1-codex"

Record = tuple[str, Json]  # its type and payload


class CodexStore:
    def __init__(self, home: Path) -> None:
        self._folder = home / ".codex" / "sessions"

    def close(self) -> None:
        """Each session's file is closed once it is written."""

    def add_session(self, session: NeutralSession, fake: Faker) -> tuple[str, int]:
        """Return its id and its size in bytes."""
        session_id, start = fake.uuid(), datetime.fromtimestamp(session.start / 1000, UTC)
        path = self._folder / f"{start:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{session_id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        meta = {"id": session_id, "cwd": session.cwd, "cli_version": "0.130.0", "source": "cli"}
        meta |= {"timestamp": start.isoformat(), "model_provider": "openai"}
        total: Counter[str] = Counter()
        with path.open("w", encoding="utf-8") as file:
            file.write(_line(session.start, ("session_meta", meta)))
            for number, step in enumerate(session.steps):
                for record in _records(step, session.cwd, total, fake):
                    file.write(_line(session.start + 1000 * number, record))
        end = session.start / 1000 + len(session.steps)
        os.utime(path, (end, end))
        return session_id, path.stat().st_size


def _line(time: int, record: Record) -> str:
    moment = datetime.fromtimestamp(time / 1000, UTC).isoformat(timespec="milliseconds")
    timestamp = moment.replace("+00:00", "Z")
    return encode({"timestamp": timestamp, "type": record[0], "payload": record[1]}) + "\n"


def _records(step: Step, cwd: str, total: Counter[str], fake: Faker) -> Iterator[Record]:
    if step.prompt:
        yield "event_msg", {"type": "task_started"}
        yield "turn_context", {"cwd": cwd, "model": _MODEL, "approval_policy": "on-request"}
        yield _message("user", "input_text", step.prompt)
        yield "event_msg", {"type": "user_message", "message": step.prompt}
    yield "event_msg", {"type": "agent_message", "message": step.reply}
    yield _message("assistant", "output_text", step.reply)
    if step.command:
        call = {"call_id": fake.api_id("call")}
        request = {"name": "exec_command", "arguments": encode({"cmd": step.command})}
        ending = {"aggregated_output": step.output, "exit_code": 0}
        output = f"Process exited with code 0\nOutput:\n{step.output}"
        yield "response_item", {"type": "function_call", **call, **request}
        yield "event_msg", {"type": "exec_command_end", **call, **ending}
        yield "response_item", {"type": "function_call_output", **call, "output": output}
    usage = {
        "input_tokens": step.input_tokens + step.cached_tokens,
        "cached_input_tokens": step.cached_tokens,
        "output_tokens": step.output_tokens,
        "reasoning_output_tokens": 0,
        "total_tokens": step.input_tokens + step.cached_tokens + step.output_tokens,
    }
    total.update(usage)
    info = {"total_token_usage": dict(total), "last_token_usage": usage}
    yield "event_msg", {"type": "token_count", "info": info}
    if not step.command:
        yield "event_msg", {"type": "task_complete"}


def _message(role: str, part_type: str, text: str) -> Record:
    content = [{"type": part_type, "text": text}]
    return "response_item", {"type": "message", "role": role, "content": content}
