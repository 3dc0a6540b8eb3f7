"""Write a store's records, and read back what the index makes of them."""

import json

from sessions_app import transcript
from sessions_app.models import Session


def append(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def session(native_id):
    return Session.objects.listed().get(native_id=native_id)


def native_ids():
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


def tokens(native_id):
    found = session(native_id)
    return found.input_tokens, found.cache_read_tokens, found.output_tokens


def ending(native_id):
    found = session(native_id)
    return found.status, found.reason
