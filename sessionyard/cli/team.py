"""`sessionyard team`: the commands of a team server, and those of a machine that joins one."""

import socket
import sys
from argparse import Namespace
from pathlib import Path

from sessions_app.core.errors import Conflict, Unavailable, UserError
from sessionyard.cli.commands import Commands, confirmed, positive_number, print_json
from sessionyard.cli.serve import port_number
from sessionyard.team.environment import DEFAULT_PORT

_DAY_MS = 24 * 3600 * 1000


def register(commands: Commands) -> None:
    serving = commands.add("team serve", "migrate the database and serve the team", serve)
    serving.add_argument("--host", default="127.0.0.1", help="the IPv4 address to listen on")
    trying = commands.add("team trial", "start a throwaway PostgreSQL, Redis and server", trial)
    for parser in (serving, trying):
        ports = f"default {DEFAULT_PORT}"
        parser.add_argument(
            "--port", type=port_number, default=DEFAULT_PORT, metavar="N", help=ports
        )
    inviting = commands.add(
        "team invite", "add a user, or let one set a new password", invite, with_json=True
    )
    issuing = commands.add("team token", "print a new API token for a user", token)
    removing = commands.add("team remove", "delete a user with all their sessions", remove)
    removing.add_argument("--yes", action="store_true", help="do not ask")
    for parser in (inviting, issuing, removing):
        parser.add_argument("user", metavar="USER")
    pruning = commands.add("team prune", "delete the server's sessions past an age", prune)
    pruning.add_argument("--days", type=positive_number, required=True, metavar="N")

    joining = commands.add("team join", "send this machine's sessions to a team server", join)
    joining.add_argument("url", metavar="URL")
    joining.add_argument("--code", required=True, help="from an invitation or the Team page")
    joining.add_argument(
        "--share", type=Path, action="append", default=[], metavar="PATH",
        help="let the whole team see this project",
    )  # fmt: skip
    joining.add_argument("--name", help="what the server calls this machine")
    for flag, purpose in (
        ("--allow-control", "let yourself answer, cancel and send from the server's page"),
        ("--dry-run", "only show what would be sent"),
        ("--yes", "do not ask"),
    ):
        joining.add_argument(flag, action="store_true", help=purpose)
    leaving = commands.add("team leave", "stop sending, and delete what was sent", leave)
    leaving.add_argument("--force", action="store_true", help="even if the server is away")
    commands.add("team status", "show this machine's link to its team", status, with_json=True)


def serve(options: Namespace) -> None:
    from sessionyard.team.environment import public_url
    from sessionyard.team.startup import team_database
    from team_app.addresses import is_loopback

    with team_database():
        if not (is_loopback(options.host) or public_url().startswith("https:")):
            raise UserError(
                "To listen beyond loopback, SESSIONYARD_URL must be an https:// address."
            )
    try:
        listener = socket.create_server((options.host, options.port), backlog=512)
    except OSError as error:
        place = f"{options.host}:{options.port}"
        raise Conflict(f"{place} is in use or not allowed ({error.strerror}).") from None
    listener.setblocking(False)
    address = "{}:{}".format(*listener.getsockname())

    from sessionyard.team import server

    ready = f"The team server is at {public_url()} (listening on {address})"
    server.run(listener, lambda: print(ready, flush=True))


def trial(options: Namespace) -> int:
    from sessionyard.team.environment import require_extra

    require_extra()
    from sessionyard.team import services, trial

    return trial.run(options.port or services.free_port())


def invite(options: Namespace) -> None:
    from sessionyard.team.environment import public_url
    from sessionyard.team.startup import team_database

    with team_database():
        from team_app.server import people, tokens

        invitation = people.invite(options.user)
    if options.json:
        return print_json(invitation._asdict())
    print(f"For {invitation.user}. Each works once, within {tokens.LIFETIME.days} days.")
    print(f"Set a password:  {invitation.url}")
    return print(f"Join a machine:  sessionyard team join {public_url()} --code {invitation.code}")


def token(options: Namespace) -> None:
    from sessionyard.team.startup import team_database

    with team_database():
        from team_app.models import Secret
        from team_app.server import people, tokens

        print(tokens.issue(people.named(options.user), Secret.Kind.TOKEN))


def remove(options: Namespace) -> int | None:
    from sessionyard.team.startup import team_database

    with team_database():
        from sessions_app.core.text import counted
        from team_app.models import StoredSession
        from team_app.server import people

        user = people.named(options.user)
        count = StoredSession.objects.filter(machine__owner=user).count()
        loss = f"{user.username} and their {counted(count, 'session')}"
        if not (options.yes or confirmed(f"Delete {loss}?", f"Add --yes to delete {loss}.")):
            return 1
        people.remove(user)
    print(f"Deleted {loss}.")
    return None


def prune(options: Namespace) -> None:
    from sessionyard.team.startup import team_database

    with team_database():
        from sessions_app.core import clock
        from sessions_app.core.text import counted
        from team_app.server import removal

        print(f"Deleted {counted(removal.prune(clock.now() - options.days * _DAY_MS), 'session')}.")


def join(options: Namespace) -> int | None:
    from sessions_app.core.text import printable
    from sessionyard.address import running_server
    from sessionyard.cli.index import bring_up_to_date
    from team_app.addresses import checked_url

    url = checked_url(options.url)
    bring_up_to_date()
    from team_app.machine import enrolment

    enrolment.require_no_team()
    plan = enrolment.plan(url, options.share, options.allow_control)
    print(printable("\n".join(plan.describe())), flush=True)
    if options.dry_run:
        return None
    # A script has said all that it means in the command itself.
    if sys.stdin.isatty() and not (options.yes or confirmed("Join?", "")):
        return 1
    member = enrolment.join(plan, options.code, options.name)
    print(printable(f"Joined as {member.user}, on the machine {member.machine}."))
    if not running_server():
        print("Sessions are sent while Sessionyard runs: start it with `sessionyard`.")
    return None


def leave(options: Namespace) -> None:
    from sessionyard.startup import start_django

    start_django()
    from team_app.machine import enrolment, membership

    if (member := membership.load()) is None:
        raise Conflict("This machine has not joined a team.")
    outcome = "Its sessions were deleted there."
    try:
        enrolment.leave(member)
    except UserError as error:
        if not (options.force or isinstance(error, enrolment.NotRecognised)):
            raise Unavailable(
                f"{error} This machine is still a member. With --force it leaves anyway, "
                "and its sessions stay on the server."
            ) from None
        outcome = f"{error} Any sessions stay there until you remove the machine on the Team page."
    membership.forget()
    print(f"This machine has left {member.url}. {outcome}")


def status(options: Namespace) -> None:
    from sessions_app.core.text import counted, printable
    from sessionyard.address import running_server
    from team_app.machine import membership

    if (member := membership.load()) is None:
        absent = "This machine has not joined a team."
        return print_json({"joined": False}) if options.json else print(absent)
    stopped = membership.LinkState(problem="Sessionyard is not running on this machine.")
    state = membership.load_state() if running_server() else stopped
    if options.json:
        facts = {
            name: getattr(member, name) for name in ("url", "user", "machine", "allow_control")
        }
        link = {
            name: getattr(state, name) for name in ("connected", "problem", "waiting", "refused")
        }
        return print_json({"joined": True, **facts, **link})
    lines = [f"Joined {member.url} as {member.user}, on the machine {member.machine}."]
    lines.append(f"Control from the server is {'' if member.allow_control else 'not '}allowed.")
    if not state.connected:
        lines.append(f"Not connected. {state.problem}".strip())
    elif state.waiting is None:
        lines.append("Connected. Waiting for the index.")
    else:
        lines.append(f"Connected. {counted(state.waiting, 'session')} left to send.")
    lines += [f"Not sent: {session_id}: {why}" for session_id, why in state.refused.items()]
    return print(printable("\n".join(lines)))
