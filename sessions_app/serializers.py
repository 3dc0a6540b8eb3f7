"""Sessions and messages as the API and the command print them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from sessions_app import backend
from sessions_app.core.entries import Json
from sessions_app.links import session_url
from sessions_app.models import Session
from sessions_app.readers.registry import records_usage
from sessions_app.transcript import LoadedEntry
from sessions_app.trouble import troubles_of

_COPIED_FIELDS = (
    "continued_from", "attempt_group",
    "id", "agent", "native_id", "parent_id", "depth", "title", "project", "project_path", "cwd",
    "branch", "kind", "model", "status", "activity", "reason", "evidence", "pending_permissions",
    "tool_calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens",
    "cost_usd", "unpriced_calls", "held_in", "store_label", "starred", "parent_guessed",
    "unread", "context_tokens", "context_limit",
)  # fmt: skip
_UNKNOWN_TOKENS = dict.fromkeys(
    ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
)


def rfc3339(milliseconds: int) -> str:
    moment = datetime.fromtimestamp(milliseconds / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def session_json(session: Session) -> Json:
    return sessions_json([session])[0]


def sessions_json(sessions: Iterable[Session]) -> list[Json]:
    sessions = list(sessions)
    children: dict[object, list[str]] = defaultdict(list)
    # By id, since a session that the index does not have yet has no row.
    below = Session.objects.filter(visible=True, parent__id__in=[each.id for each in sessions])
    for parent_id, child_id in below.order_by("started_at", "id").values_list("parent_id", "id"):
        children[parent_id].append(child_id)
    troubles = troubles_of(sessions)
    successors: dict[object, list[str]] = defaultdict(list)
    later = Session.objects.filter(continued_from__in=[each.id for each in sessions])
    for earlier_id, later_id in later.order_by("started_at").values_list("continued_from", "id"):
        successors[earlier_id].append(later_id)
    copied = (*_COPIED_FIELDS, "owner", "machine") if backend.team else _COPIED_FIELDS
    return [
        {name: getattr(session, name) for name in copied}
        | {
            "children": children[session.id],
            "continued_by": successors[session.id],
            "started_at": rfc3339(session.started_at),
            "updated_at": rfc3339(session.updated_at),
            "archived": session.held_in == "archive",
            "url": session_url(session.id),
            "warnings": [
                {"kind": each.kind, "text": each.text, "url": each.url}
                for each in troubles[session.id]
            ],
        }
        | ({} if session.has_tokens or records_usage(session.agent) else _UNKNOWN_TOKENS)
        | _driven_json(session.driven or {})
        | ({"queue": queue} if (queue := (session.process or {}).get("queue")) else {})
        for session in sessions
    ]


def _driven_json(details: Json) -> Json:
    return {
        "queue": [{"id": each["id"], "text": each["text"]} for each in details.get("queue", ())],
        "permissions": details.get("settings", {}).get("permissions"),
        "stderr": details.get("stderr", ""),
        "note": (details.get("workspace") or {}).get("note", ""),
    }


def message_json(loaded: LoadedEntry) -> Json:
    row, entry = loaded.row, loaded.entry
    message: Json = {
        "seq": row.seq,
        "role": entry.kind.role,
        "kind": entry.kind.name.lower(),
        "text": f"{entry.tool.name} {entry.tool.subject}".strip() if entry.tool else entry.text,
        "time": rfc3339(row.time) if row.time else None,
    }
    optional = {
        "call_id": entry.call_id,
        "tool": entry.tool and msgspec.to_builtins(entry.tool),
        "failed": row.failed and not (entry.tool and row.pair is not None),  # the result says so
        "abandoned": row.abandoned,
        "cut": entry.cut,
        "images": len(entry.images),
    }
    numbers = {"pair": row.pair, "exit_code": entry.exit_code}
    message |= {name: value for name, value in optional.items() if value}
    return message | {name: value for name, value in numbers.items() if value is not None}
