"""`session list` and `session show`."""

from argparse import Namespace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from sessions_app.core.entries import Json
from sessions_app.core.status import Activity, Status
from sessions_app.core.text import printable
from sessionyard.cli.commands import (
    Commands,
    add_session_id,
    positive_number,
    print_json,
    print_json_array,
)
from sessionyard.cli.dates import add_period, requested_days
from sessionyard.cli.index import bring_up_to_date

if TYPE_CHECKING:
    from django.db.models import QuerySet

    from sessions_app.models import Session

_BATCH = 500
_SHOWN_FIELDS = (
    "id", "agent", "native_id", "parent_id", "status", "evidence", "cwd", "branch", "started_at",
    "updated_at", "tool_calls", "input_tokens", "cache_read_tokens", "cache_write_tokens",
    "output_tokens", "cost_usd",
)  # fmt: skip


def register(commands: Commands) -> None:
    parser = commands.add(
        "session list", "list sessions, subagents too", list_sessions, with_json=True
    )
    parser.add_argument("--agent", metavar="NAME")
    parser.add_argument("--project", metavar="PROJECT", help="a name, or a path such as .")
    states = list(map(str, (*Status, *Activity)))
    parser.add_argument("--status", choices=states, metavar="STATUS", help=", ".join(states))
    parser.add_argument("--kind", choices=("task", "chat", "research", "session", "subagent"))
    parser.add_argument("--parent", metavar="ID", help="only this session's children")
    parser.add_argument("--roots", action="store_true", help="leave out subagents")
    parser.add_argument("--starred", action="store_true")
    add_period(parser)
    parser.add_argument("--limit", type=positive_number, metavar="N", help="only the newest N")
    add_session_id(
        commands.add("session show", "print one session's transcript", show_session, with_json=True)
    )


def named_project(given: str) -> str:
    """A project's name as it is; for a path, the repository that holds it."""
    from sessions_app.indexing.write.projects import project_path

    is_path = "/" in given or given in (".", "..", "~")
    return project_path(str(Path(given).expanduser().resolve())) if is_path else given


def _filtered(options: Namespace) -> "QuerySet[Session]":
    from django.db.models import Q

    from sessions_app.models import Session
    from sessions_app.queries import find_session

    sessions: QuerySet[Session] = Session.objects.listed()
    with requested_days(options) as period:
        start, end = period.milliseconds()
    sessions = sessions.filter(updated_at__gte=start, started_at__lte=end)
    if options.agent:
        sessions = sessions.filter(agent=options.agent)
    if options.project:
        project = named_project(options.project)
        sessions = sessions.filter(Q(project=project) | Q(project_path=project))
    if options.status:
        sessions = sessions.filter(Q(status=options.status) | Q(activity=options.status))
    if options.kind:
        sessions = sessions.filter(kind=options.kind)
    if options.parent:
        sessions = sessions.filter(parent__id=find_session(options.parent).id)
    if options.roots:
        sessions = sessions.filter(depth=0)
    if options.starred:
        sessions = sessions.filter(starred=True)
    limit: int | None = options.limit
    return sessions[:limit]


def list_sessions(options: Namespace) -> None:
    bring_up_to_date(searches=False)
    from sessions_app.serializers import sessions_json

    rows = _filtered(options).iterator(_BATCH)
    batches = iter(lambda: list(islice(rows, _BATCH)), [])
    listed = chain.from_iterable(map(sessions_json, batches))
    if options.json:
        print_json_array(listed)
        return
    for session in listed:
        title = f"{'└ ' if session['parent_id'] else ''}{session['title']}"
        when = session["updated_at"][:16].replace("T", " ")
        line = f"{session['id']}  {when}Z  {session['agent']:11}  {session['status']:9}  {title}"
        print(printable(line))


def show_session(options: Namespace) -> None:
    bring_up_to_date(searches=False)
    from sessions_app import transcript
    from sessions_app.queries import find_session
    from sessions_app.serializers import message_json, session_json

    session = find_session(options.id)
    fields, messages = session_json(session), map(message_json, transcript.stream(session))
    if options.json:
        print_json(fields | {"messages": list(messages)})
        return
    print(printable(session.title))
    for name in _SHOWN_FIELDS:
        if fields[name] not in (None, ""):
            print(printable(f"  {name}: {fields[name]}"))
    for message in messages:
        print(printable(f"\n[{_heading(message)}]\n{message['text']}"))


def _heading(message: Json) -> str:
    flags = [flag for flag in ("failed", "abandoned", "cut") if message.get(flag)]
    if "exit_code" in message:
        flags.append(f"exit code {message['exit_code']}")
    return ", ".join([message["kind"], *flags])
