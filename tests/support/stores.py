"""Sample stores, and what the index shows of them, for the readers' tests."""

import hashlib
import json
from pathlib import Path

import pytest

from sessions_app import search, serializers, transcript
from sessions_app.models import Session, SourceRow

FIXTURES = Path(__file__).parents[1] / "fixtures"
CASES = sorted(path.name for path in (FIXTURES / "cases").iterdir())
SHARED_STORES = ["recorded", "published"]
# A home has only one OpenCode database. The other cases can share a home, which is quicker.
DATABASE_CASES = [name for name in CASES if any((FIXTURES / "cases" / name).rglob("opencode.db"))]
COMBINED_CASES = [name for name in CASES if name not in DATABASE_CASES]
SLOW_SHARED_STORES = [pytest.param(name, marks=pytest.mark.slow) for name in SHARED_STORES]


def store_folder(request, name):
    """The folder that holds a sample's `home`. The shared ones are skipped where absent."""
    if name in SHARED_STORES:
        return request.getfixturevalue("shared") / "stores" / name
    return FIXTURES / "samples" if name == "samples" else FIXTURES / "cases" / name


def copy_samples(request, yard, name):
    """Copy one sample into the yard's home, or all of COMBINED_CASES for the name "combined"."""
    for sample in COMBINED_CASES if name == "combined" else [name]:
        yard.copy_home(store_folder(request, sample) / "home")


def append(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def session(native_id):
    return Session.objects.listed().get(native_id=native_id)


def listed():
    return sorted(Session.objects.listed().values_list("native_id", flat=True))


def loaded(native_id, *kinds):
    everything = transcript.stream(session(native_id))
    return [each for each in everything if not kinds or each.entry.kind in kinds]


def entries(native_id, *kinds):
    return [each.entry for each in loaded(native_id, *kinds)]


def shown(native_id):
    """A line for each entry, such as "prompt: Hello"; a rewound one stands in brackets."""
    lines = []
    for each in loaded(native_id):
        entry = each.entry
        line = f"{entry.kind.name.lower()}: {entry.tool.subject if entry.tool else entry.text}"
        lines.append(f"[{line}]" if each.row.abandoned else line)
    return lines


def edits(native_id):
    """Each edit as (path, action, lines added, lines removed). A result's replace its call's."""
    by_call = {}
    for entry in entries(native_id):
        by_call[entry.call_id] = entry.changes or by_call.get(entry.call_id, [])
    changes = (change for each in by_call.values() for change in each)
    return [(change.path, change.action, *change.line_counts()) for change in changes]


def ending(native_id):
    found = session(native_id)
    return found.status, found.reason


def messages(native_id):
    return [serializers.message_json(loaded) for loaded in transcript.stream(session(native_id))]


def said(native_id):
    """The transcript as (kind, text) pairs."""
    return [(message["kind"], message["text"]) for message in messages(native_id)]


def abandoned(native_id):
    return [message["text"] for message in messages(native_id) if message.get("abandoned")]


def tokens(native_id):
    found = session(native_id)
    return found.input_tokens, found.cache_read_tokens, found.output_tokens


def found_in(query):
    return {hit.session.native_id for hit in search.find(query, limit=100).hits}


def snapshot(without=()):
    """Every session as the API gives it, with its messages."""
    sessions = list(Session.objects.listed())
    shown = {}
    for each, fields in zip(sessions, serializers.sessions_json(sessions), strict=True):
        fields["messages"] = [
            # A removed entry leaves a gap in the numbers, which no page shows.
            serializers.message_json(loaded) | {"seq": None}
            for loaded in transcript.stream(each)
        ]
        shown[each.id] = {name: value for name, value in fields.items() if name not in without}
    return shown


def skipped_lines():
    return sum(SourceRow.objects.values_list("skipped_lines", flat=True))


def errors():
    return list(SourceRow.objects.exclude(error="").values_list("path", "error"))


def agents_files(yard):
    """The files in the home that are not Sessionyard's own."""
    files = (path for path in yard.home.rglob("*") if path.is_file())
    return sorted(path for path in files if not path.is_relative_to(yard.own))


def digests(paths):
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
