"""Commands that read: session list, session show and search."""

import sys
from argparse import ArgumentParser, Namespace
from itertools import islice

from sessions_app.core.entries import Json
from sessionyard.cli.commands import Commands, print_json, printable
from sessionyard.cli.index import bring_up_to_date

_BATCH = 500
_SHOWN_FIELDS = (
    "id", "agent", "native_id", "parent_id", "status", "evidence", "cwd", "branch", "started_at",
    "updated_at", "tool_calls", "input_tokens", "cache_read_tokens", "cache_write_tokens",
    "output_tokens", "cost_usd",
)  # fmt: skip


def register(commands: Commands) -> None:
    _json_flag(commands.add("session list", "list every session, subagents too", list_sessions))
    show = _json_flag(commands.add("session show", "print one session's transcript", show_session))
    show.add_argument("id", metavar="ID", help="an id, a native id or a unique prefix")
    finder = _json_flag(commands.add("search", "search all text of all sessions", search))
    finder.add_argument("query", metavar="QUERY", nargs="+")
    finder.add_argument("--limit", type=int, default=1000, metavar="N", help="default 1000 hits")


def _json_flag(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("--json", action="store_true", help="print JSON")
    return parser


def list_sessions(options: Namespace) -> None:
    bring_up_to_date()
    from sessions_app.models import Session
    from sessions_app.serializers import sessions_json

    rows, listed = Session.objects.listed().iterator(), []
    while batch := list(islice(rows, _BATCH)):
        listed += sessions_json(batch)
    if options.json:
        print_json(listed)
        return
    for session in listed:
        title = f"{'└ ' if session['parent_id'] else ''}{session['title']}"
        when = session["updated_at"][:16].replace("T", " ")
        line = f"{session['id']}  {when}Z  {session['agent']:11}  {session['status']:9}  {title}"
        print(printable(line))


def show_session(options: Namespace) -> None:
    bring_up_to_date()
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


def search(options: Namespace) -> None:
    bring_up_to_date()
    from sessions_app.search import find

    results = find(" ".join(options.query), limit=max(options.limit, 1))
    for problem in results.query.problems:
        print(printable(problem), file=sys.stderr)
    if results.next_offset:
        print("There are more hits; raise --limit to see them.", file=sys.stderr)
    hits = [hit.as_json() for hit in results.hits]
    if options.json:
        print_json(hits)
        return
    for hit in hits:
        print(printable(f"{hit['session_id']}  {hit['title']}\n  {hit['kind']}: {hit['snippet']}"))
    if not hits:
        print("Nothing was found.", file=sys.stderr)
