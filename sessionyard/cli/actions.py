"""Commands that need the running server: open, run, send, cancel, resume and wait."""

import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from sessions_app.core.entries import Json
from sessions_app.core.errors import UserError
from sessions_app.core.status import OPEN_STATUSES, Activity, Status
from sessions_app.core.text import printable
from sessionyard.cli.commands import Commands, add_session_id, positive_number, print_json

if TYPE_CHECKING:
    from sessionyard.cli.client import Client

TIMED_OUT = 124  # the exit status of timeout(1)
_POLL_SECONDS = 0.5
_FROM_STDIN = "- reads it from standard input"


def register(commands: Commands) -> None:
    parser = commands.add("open", "open the page, or a session", open_page, with_json=True)
    add_session_id(parser, optional=True)
    parser.add_argument("--no-browser", action="store_true", help="only print the address")

    parser = commands.add("run", "start a task in the current directory", run, with_json=True)
    parser.add_argument("prompt", metavar="PROMPT", help=_FROM_STDIN)
    parser.add_argument("--agent", required=True, metavar="NAME", help="such as claude-code")
    parser.add_argument("--permissions", choices=("ask", "allow"), help="default: ask")
    parser.add_argument("--model", metavar="NAME", help="default: the agent's own choice")
    parser.add_argument("--no-worktree", action="store_true", help="work in this directory itself")
    _add_waiting(parser)

    for name, summary, handler, count in (
        ("send", "send a message to a session", send, None),
        ("resume", "resume a paused or ended session", resume, "?"),
    ):
        parser = commands.add(name, summary, handler, with_json=True)
        add_session_id(parser)
        parser.add_argument("text", metavar="TEXT", nargs=count, help=_FROM_STDIN)
        parser.add_argument("--force", action="store_true", help="even if it may be open elsewhere")
        _add_waiting(parser)

    parser = commands.add("cancel", "cancel a session and its subagents", cancel, with_json=True)
    add_session_id(parser)
    parser.add_argument("--force", action="store_true", help="end a terminal's program if need be")

    parser = commands.add("wait", "wait for a session, and print its reply", wait, with_json=True)
    add_session_id(parser)
    _add_timeout(parser)


def _add_waiting(parser: ArgumentParser) -> None:
    parser.add_argument("--wait", action="store_true", help="wait, and print the last reply")
    _add_timeout(parser)


def _add_timeout(parser: ArgumentParser) -> None:
    meaning = f"wait at most this long, then exit {TIMED_OUT}; the session goes on"
    parser.add_argument("--timeout", type=positive_number, metavar="SECONDS", help=meaning)


def open_page(options: Namespace) -> None:
    from sessionyard.cli.browser import graphical_browser

    client = _client()
    url = client.url + (client.request("GET", _route(options.id))["url"] if options.id else "/")
    # Other users can list a browser's command line, so it holds a code and never the token.
    signing_in = f"{url}?code={client.request('POST', '/sign-in/code')['code']}"
    browser = None if options.no_browser else graphical_browser()
    opened = bool(browser and browser.open(signing_in))
    if options.json:
        print_json({"url": url if opened else signing_in, "opened": opened})
    else:
        print(url if opened else signing_in)


def run(options: Namespace) -> int:
    client = _client()
    session = client.request(
        "POST",
        "/api/sessions",
        prompt=_text(options.prompt),
        agent=options.agent,
        cwd=str(Path.cwd()),
        permissions=options.permissions,
        model=options.model,
        worktree=False if options.no_worktree else None,
    )
    return _report(client, session, options)


def send(options: Namespace) -> int:
    return _send_text("messages", options)


def resume(options: Namespace) -> int:
    return _send_text("resume", options)


def cancel(options: Namespace) -> None:
    session = _client().request("POST", f"{_route(options.id)}/cancel", force=options.force)
    if options.json:
        print_json(session)
    else:
        print(_state(session))


def wait(options: Namespace) -> int:
    client = _client()
    return _await_reply(client, client.request("GET", _route(options.id)), options)


def _send_text(action: str, options: Namespace) -> int:
    client, text = _client(), options.text and _text(options.text)
    route = f"{_route(options.id)}/{action}"
    return _report(client, client.request("POST", route, text=text, force=options.force), options)


def _report(client: "Client", session: Json, options: Namespace) -> int:
    if options.wait or options.timeout:
        return _await_reply(client, session, options)
    if options.json:
        print_json(session)
    else:
        print(session["id"])
    return 0


def _await_reply(client: "Client", session: Json, options: Namespace) -> int:
    session, in_time = _poll(client, session, options.timeout)
    reply = client.request("GET", f"{_route(session['id'])}/reply")["reply"] if in_time else None
    if options.json:
        print_json(session | {"reply": reply})
    elif reply:
        print(printable(reply))
    if in_time and session["status"] != Status.ABORTED:
        return 0
    print(_state(session), file=sys.stderr)
    return 1 if in_time else TIMED_OUT


def _poll(client: "Client", session: Json, seconds: int | None) -> tuple[Json, bool]:
    """The session once it has ended or awaits a message, and whether that came in time."""
    deadline = time.monotonic() + (seconds or float("inf"))
    was_idle, announced = False, set[str]()
    while session["status"] in OPEN_STATUSES:
        # A task is idle while its subagents work. A terminal is idle for a moment after it has
        # taken a message, so that has to be seen twice.
        is_idle = session["activity"] == Activity.IDLE and not session["queue"]
        if is_idle and was_idle and session["kind"] != "task":
            break
        if time.monotonic() > deadline:
            return session, False
        for obstacle in _obstacles(session) - announced:
            announced.add(obstacle)
            print(printable(f"{obstacle}: {client.url}{session['url']}"), file=sys.stderr)
        time.sleep(_POLL_SECONDS)
        was_idle, session = is_idle, client.request("GET", _route(session["id"]))
    return session, True


def _obstacles(session: Json) -> set[str]:
    if session["status"] == Status.PAUSED:
        return {"It is paused"}
    return {f"It needs your answer to “{each['title']}”" for each in session["pending_permissions"]}


def _state(session: Json) -> str:
    detail = session["reason"] or session["activity"]
    state = f"{session['status']} ({detail})" if detail else session["status"]
    return printable(f"{session['id']} is {state}: {session['evidence']}")


def _text(given: str) -> str:
    if given != "-":
        return given
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError("Standard input is not UTF-8 text.") from None


def _route(reference: str) -> str:
    return f"/api/sessions/{quote(reference, safe='', errors='replace')}"


def _client() -> "Client":
    from sessionyard.cli.client import Client

    return Client.of_running_server()
