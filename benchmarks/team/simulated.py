"""A machine that has no index: it speaks the protocol, and sends what it is told to."""

import secrets
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import httpx
from websockets.sync.client import connect

from sessions_app.core import clock
from sessions_app.core.entries import Entry, Kind
from sessions_app.core.status import Status
from team_app import protocol
from team_app.protocol import Batch, CallRecord, EntryRecord, Header, SessionUpdate

if TYPE_CHECKING:  # the tests import this module also where the team extra is missing
    from benchmarks.team.cluster import Member

_TEXTS = ("agent_version", "subagent_type", "evidence", "doing", "last_reply")
_NULLS = (
    "native_id", "parent_call", "continued_from", "branch", "base_commit", "activity", "reason",
    "plan", "context_tokens", "context_limit",
)  # fmt: skip


def session(
    *entries: Entry | str,
    id: str = "",
    parent_id: str | None = None,
    first_seq: int = 0,
    project: str = "orchard",
    **header: Any,
) -> SessionUpdate:
    """A text stands for a prompt. Each reply or call has a model call that costs a cent."""
    now = header.get("updated_at") or clock.now()
    given = [Entry(Kind.PROMPT, each) if isinstance(each, str) else each for each in entries]
    records = [
        EntryRecord(seq, now, None, None, False, False, entry, [], seq)
        for seq, entry in enumerate(given, first_seq)
    ]
    for call, result in pairwise(records):
        if (call.entry.kind, result.entry.kind) == (Kind.CALL, Kind.RESULT):
            call.pair, result.pair = result.seq, call.seq
    calls = [
        CallRecord(each.seq, each.seq, False, "a-model", now, 10, 0, 0, 0, 5, False, 0.01)
        for each in records
        if each.entry.kind in (Kind.REPLY, Kind.CALL)
    ]
    values = dict.fromkeys(Header.__struct_fields__, 0) | dict.fromkeys(_NULLS)
    values |= dict.fromkeys(_TEXTS, "") | {
        "agent": "claude-code",
        "held_in": "local",
        "parent_guessed": False,
        "started_by_shell": False,
        "title": given[0].text[:80] if given else "Untitled",
        "kind": "session",
        "cwd": f"~/{project}",
        "project": project,
        "project_path": f"git.example.com/team/{project}",
        "model": "a-model",
        "started_at": now,
        "updated_at": now,
        "status": Status.COMPLETED,
        "pending_permissions": [],
        "cost_usd": len(calls) / 100,
        "entry_count": first_seq + len(records),
    }
    return SessionUpdate(
        id=id or secrets.token_hex(10),
        parent_id=parent_id,
        header=Header(**values | header),
        scope=project,
        is_new=not first_seq,
        entries=records,
        calls=calls,
    )


class SimulatedMachine:
    def __init__(
        self, owner: "Member", share: Sequence[str] = (), allow_control: bool = False, web: int = 0
    ) -> None:
        self.url, self._allow_control = owner.cluster.webs[web].url, allow_control
        request = {"code": owner.secret("code"), "name": "laptop", "allow_control": allow_control}
        request["shares"] = [{"scope": name, "path": name} for name in share]
        address = f"{self.url}/api/machine/join?version={protocol.VERSION}"
        joined = httpx.post(address, json=request, trust_env=False, timeout=60)
        self.headers = {"Authorization": f"Bearer {joined.raise_for_status().json()['credential']}"}

    def open(self, version: int = protocol.VERSION) -> None:
        address = f"ws{self.url.removeprefix('http')}{protocol.LINK_PATH}?version={version}"
        options = {"proxy": None, "compression": None, "max_size": None, "close_timeout": 1}
        self.socket = connect(address, additional_headers=self.headers, **options).__enter__()

    def greet(self) -> protocol.Holdings:
        self.open()
        return self.request(protocol.Hello(allow_control=self._allow_control))

    def request(self, message: protocol.Message | bytes) -> Any:
        self.socket.send(message if isinstance(message, bytes) else protocol.encode(message))
        return self.receive()

    def receive(self) -> Any:
        """A message, or the server's reason for closing the link."""
        frame = self.socket.recv(120)
        return frame if isinstance(frame, str) else protocol.decode_answer(frame)

    def send(self, *sessions: SessionUpdate, is_live: bool = True) -> str:
        """Returns the first one's id."""
        answer = self.request(Batch(sessions=list(sessions), is_live=is_live))
        assert answer == protocol.Ack(), answer
        return sessions[0].id
