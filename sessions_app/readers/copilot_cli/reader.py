"""Copilot CLI's store: session-state/<id>/events.jsonl, with its subagents' events among them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sessions_app.core import processes
from sessions_app.core.entries import Entry, Json
from sessions_app.core.items import Facts, InlineSession, Item, SubagentSpawn, Title
from sessions_app.readers.base import OwningProcess, Problem, Source, UnreadableSource
from sessions_app.readers.copilot_cli import events, usage
from sessions_app.readers.copilot_cli.events import Event
from sessions_app.readers.documents import Document, DocumentReader
from sessions_app.readers.fields import json_value, mapping, text
from sessions_app.readers.files import read_json, read_text
from sessions_app.readers.parsing import GENERATED_TITLE
from sessions_app.readers.state import remember, subagent_key

_LOCK = re.compile(r"inuse\.(\d{1,9})\.lock")
# A value of several lines is only the first prompt, so no more of YAML is needed.
_SETTING = re.compile(r"^(cwd|name|summary): +(?![|>])(.+?) *$", re.MULTILINE)


class CopilotState(usage.UsageState, kw_only=True):
    calls_by_agent: dict[str, str] = {}  # the call that started each subagent
    requested_calls: dict[str, bool] = {}


class CopilotCliReader(DocumentReader):
    version = 1
    logs = ("session-state/{key}/events.jsonl", "session-state/{key}.jsonl")
    documents = ("history-session-state/session_{key}_*.json",)
    sidecars = ("workspace.yaml",)
    record_type = Event
    state_type = CopilotState

    def __init__(self) -> None:
        super().__init__()
        self._locks: set[Path] = set()  # processes are asked for too often to list every folder

    def discover(self, root: Path) -> Iterable[Source | Problem]:
        with suppress(OSError):
            self._locks.update(root.glob("session-state/*/inuse.*.lock"))
        return super().discover(root)

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        if _LOCK.fullmatch(changed.name):
            self._locks.add(changed)
        return super().locate(root, changed)

    def owning_processes(self, root: Path) -> Iterable[OwningProcess]:
        running = list(self._running(root))
        served = Counter(pid for _, pid, _ in running)
        for key, pid, started in running:
            evidence, is_alone = f"process {pid} alive", served[pid] == 1
            yield OwningProcess(
                key=key, pid=pid, started=started, evidence=evidence, exclusive=is_alone
            )

    def _running(self, root: Path) -> Iterator[tuple[str, int, float]]:
        for lock in [each for each in self._locks.copy() if each.is_relative_to(root)]:
            found, started = _LOCK.fullmatch(lock.name), None
            with suppress(OSError):
                started = found and processes.start_time(int(found[1]), None, lock.stat().st_mtime)
            if found and started:
                yield lock.parent.name, int(found[1]), started
            else:
                self._locks.discard(lock)

    def context(self, source: Source) -> Json:
        try:
            settings = _SETTING.findall(read_text(Path(source.path).with_name("workspace.yaml")))
        except (OSError, UnreadableSource):
            return {}
        return {name: _unquoted(value) for name, value in settings}

    def load(self, source: Source) -> Document:
        timeline = read_json(Path(source.path)).get("timeline")
        if not isinstance(timeline, list):
            raise UnreadableSource("not a session in a known format")
        return Document(
            {}, [event for line in timeline for event in events.from_line(mapping(line))]
        )

    def parse_context(self, context: Json) -> Iterator[Item]:
        yield Facts(cwd=text(context.get("cwd")))
        if title := text(context.get("name") or context.get("summary")):
            yield Title(title, GENERATED_TITLE)

    def parse(self, record: Event) -> Iterable[Item]:
        return events.parse(record)

    def track(self, state: CopilotState, record: Event, items: list[Item]) -> Iterable[Item]:
        data, call = record.data, text(record.data.get("toolCallId"))
        if record.type == "tool.execution_start" and call in state.requested_calls:
            return []
        if record.type == "session.error" and state.turn == "completed":
            items.append(Facts(turn="completed"))  # it is not a turn that failed
        if not record.agent_id:  # an early reply does not name its model
            names = ("model", "newModel", "selectedModel")
            state.model = next(filter(None, (text(data.get(name)) for name in names)), state.model)
        for entry in (item for item in items if isinstance(item, Entry)):
            entry.message = record.id
            if entry.tool:
                remember(state.requested_calls, entry.call_id, True)
        items = [*items, *usage.of_event(state, record)]
        if record.type == "subagent.started":
            remember(state.calls_by_agent, record.agent_id or call, call)
            return _subagent(state.key, call, data)
        owner = text(data.get("parentToolCallId")) or state.calls_by_agent.get(record.agent_id)
        owner = owner or (call if record.type.startswith("subagent.") else "")
        return [InlineSession(subagent_key(state.key, owner)), *items] if owner and items else items


def _subagent(parent: str, call: str, data: Json) -> list[Item]:
    key, name = subagent_key(parent, call), text(data.get("agentName"))
    # Before a subagent had an id, its description was that of its type.
    description = text(data.get("agentDescription" if "agentType" in data else "agentDisplayName"))
    return [
        SubagentSpawn(call, key, description=description),
        InlineSession(key),
        Facts(native_id=call, subagent=True, subagent_type=name, parent_key=parent, call_id=call),
    ]


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] == "'":
        return value[1:-1].replace("''", "'")
    return text(json_value(value)) if value.startswith('"') else value
