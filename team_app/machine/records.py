"""Turn the index's rows into masked records. All text that leaves the machine passes here."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import msgspec
import xxhash
from django.db.models import QuerySet
from msgspec.structs import replace

from sessions_app import transcript
from sessions_app.core.entries import Entry, Json, Tool
from sessions_app.models import EntryRow, FileTouch, Session
from sessions_app.redaction.masker import Masker
from sessions_app.transcript import LoadedEntry
from team_app import protocol
from team_app.machine.projects import Project
from team_app.protocol import CallRecord, EntryRecord, Header, TouchRecord

_PAGE = 100
_KEPT_CHARS = 200_000  # at each end of an entry that is too large
_MAX_TOUCHES = 200
_MAX_STEPS = 500
_SHORTENED = "\n\n[Too large for the team server. The whole entry is on its machine.]\n\n"
_CUT_LINES = ("title", "doing", "last_reply")  # these may end in the middle of a secret
_CALL_COLUMNS = CallRecord.__struct_fields__[:-1]


def pages(rows: QuerySet[EntryRow]) -> Iterator[list[LoadedEntry]]:
    remaining = iter(list(rows))
    while page := list(islice(remaining, _PAGE)):
        yield transcript.load(page)


def learn_header(masker: Masker, session: Session) -> None:
    masker.learn_folder(session.cwd)
    masker.learn(session.title)
    masker.learn(session.pending_permissions)


def header(session: Session, project: Project, masker: Masker, machine: str) -> Header:
    values = {name: getattr(session, name) for name in Header.__struct_fields__}
    values |= {"project": project.name, "project_path": project_label(project, machine)}
    for name, value in values.items():
        if isinstance(value, str):
            masked = masker.title(value) if name in _CUT_LINES else masker.text(value)
            values[name] = _cut(masked, protocol.MAX_PATH if name == "cwd" else protocol.MAX_LINE)
    values["plan"] = session.plan and masker.value(session.plan[:_MAX_STEPS])
    values["pending_permissions"] = _requests(masker.value(session.pending_permissions))
    return Header(**values)


def project_label(project: Project, machine: str) -> str:
    """Folders of the same name on two machines are two projects."""
    return project.path if project.has_remote or not project.path else f"{machine}:{project.path}"


def _requests(masked: list[Json]) -> list[Json]:
    if len(msgspec.json.encode(masked)) <= protocol.MAX_REQUESTS_BYTES:
        return masked
    # Without options, since nobody should allow what they cannot see.
    why = "This request is too large for the team server. Answer it on its machine."
    return [{"id": each["id"], "title": why, "options": []} for each in masked[:_MAX_STEPS]]


def entry_records(
    session: Session, page: list[LoadedEntry], masker: Masker
) -> Iterator[tuple[EntryRecord, int]]:
    """Each readable entry's record, with its size in bytes."""
    touches = defaultdict(list)
    touched = FileTouch.objects.filter(
        session=session, seq__range=(page[0].row.seq, page[-1].row.seq)
    )
    for seq, path, *rest in touched.order_by("id").values_list(
        "seq", *TouchRecord.__struct_fields__
    ):
        touches[seq].append(TouchRecord(_cut(masker.text(path), protocol.MAX_PATH), *rest))
    for loaded in page:
        if loaded.damage:
            continue
        row = loaded.row
        # The masker leaves an agent's own keys alone, and the server has no use for them.
        entry = replace(masker.entry(loaded.entry), key="", message="", part=0, time=None)
        facts = (row.seq, row.time, row.call, row.pair, row.failed, row.abandoned)
        record = EntryRecord(*facts, entry, touches[row.seq][:_MAX_TOUCHES])
        encoded = msgspec.json.encode(record)
        if len(encoded) > protocol.MAX_ENTRY_BYTES:
            record.entry = _shortened(entry)
            encoded = msgspec.json.encode(record)
        record.digest = _digest(encoded)
        yield record, len(encoded)


def _shortened(entry: Entry) -> Entry:
    text, tool = entry.text, entry.tool
    if len(text) > 2 * _KEPT_CHARS:
        text = text[:_KEPT_CHARS] + _SHORTENED + text[-_KEPT_CHARS:]
    else:
        text += _SHORTENED
    if tool:
        subject = tool.subject[: protocol.MAX_PATH]
        tool = Tool(tool.name[: protocol.MAX_LINE], tool.kind, subject, {"": _SHORTENED.strip()})
    return replace(entry, text=text, tool=tool, changes=[])


def call_records(session: Session, masker: Masker) -> Iterator[CallRecord]:
    models: dict[str, str] = {}
    for values in session.model_calls.values_list(*_CALL_COLUMNS):
        record = CallRecord(*values)
        if record.model not in models:
            models[record.model] = _cut(masker.text(record.model), protocol.MAX_LINE)
        record.model = models[record.model]
        record.digest = _digest(msgspec.json.encode(record))
        yield record


def _cut(text: str, limit: int) -> str:
    return text[:limit].replace("\0", "\ufffd")


def _digest(encoded: bytes) -> int:
    return xxhash.xxh3_64_intdigest(encoded) - 2**63
