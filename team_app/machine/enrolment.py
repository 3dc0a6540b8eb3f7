"""Join a team and leave it, and say beforehand what joining sends."""

import json
import re
import secrets
import socket
from collections import Counter
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

import msgspec

from sessions_app.core.errors import Conflict, NotFound, Unavailable, UserError
from sessions_app.core.text import counted
from sessions_app.indexing.write.projects import project_path
from sessions_app.redaction.masker import Masker
from team_app import protocol
from team_app.addresses import checked_url
from team_app.machine import membership, records, trees
from team_app.machine.membership import Membership
from team_app.machine.projects import Project

_TIMEOUT_SECONDS = 120
_LISTED_PROJECTS = 20


class NotRecognised(UserError):
    """The server does not know the code or the credential."""


@dataclass(frozen=True)
class Plan:
    url: str
    sessions: Counter[Project]
    shared: list[Project]
    allow_control: bool

    def describe(self) -> list[str]:
        private = [each for each, _ in self.sessions.most_common() if each not in self.shared]
        lines = [f"This sends {counted(self.sessions.total(), 'session')} to {self.url},"]
        lines[0] += " and each later one:"
        for project in [*self.shared, *private[:_LISTED_PROJECTS]]:
            who = "the whole team" if project in self.shared else "only you"
            count = counted(self.sessions[project], "session")
            lines.append(f"  {who:<14}  {count:>15}  {project.path or '(no project)'}")
        if rest := private[_LISTED_PROJECTS:]:
            lines.append(f"  {'only you':<14}  and {counted(len(rest), 'more project')}")
        return [
            *lines,
            "Sent: prompts, replies, thinking, commands, tool output, diffs, paths and usage,",
            "  with the secrets that Sessionyard recognises masked on this machine.",
            "Not sent: the agents' raw records, images and imported bundles.",
            "Whoever runs the server can read all that is sent.",
            "You can answer, cancel and message this machine's agents from the server's page."
            if self.allow_control
            else "The server cannot steer this machine's agents.",
        ]


def plan(url: str, share: list[Path], allow_control: bool) -> Plan:
    """Call it once the index is up to date."""
    sessions: Counter[Project] = Counter()
    for path, count in Counter(trees.sendable().values_list("project_path", flat=True)).items():
        sessions[Project.at(path)] += count
    shared = [_shared_project(path, sessions) for path in share]
    return Plan(checked_url(url), sessions, list(dict.fromkeys(shared)), allow_control)


def _shared_project(given: Path, sessions: Counter[Project]) -> Project:
    path = given.expanduser()
    spellings = [Project.at(project_path(str(each))) for each in (path.absolute(), path.resolve())]
    if used := [each for each in spellings if each in sessions]:
        return used[0]
    if not path.is_dir():
        raise NotFound(f"{given} cannot be shared: it is no folder, and no session ran there.")
    return spellings[1]


def require_no_team() -> None:
    if member := membership.load():
        raise Conflict(f"This machine has joined {member.url}. Run `sessionyard team leave` first.")


def join(plan: Plan, code: str, name: str | None) -> Membership:
    salt, masker = secrets.token_hex(16), Masker("redacted")
    name = name or re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0])[:64] or "machine"
    shares = [
        protocol.SharedProject(
            project.scope(salt),
            masker.text(records.project_label(project, name))[: protocol.MAX_LINE],
        )
        for project in plan.shared
    ]
    request = protocol.JoinRequest(
        code=code.strip(), name=name, allow_control=plan.allow_control, shares=shares
    )
    address = f"{plan.url}/api/machine/join?version={protocol.VERSION}"
    try:
        joined = msgspec.json.decode(_post(address, request), type=protocol.Joined)
    except msgspec.DecodeError:
        raise UserError(f"{plan.url} does not answer as a Sessionyard team server.") from None
    member = Membership(
        url=plan.url, salt=salt, allow_control=plan.allow_control, **msgspec.structs.asdict(joined)
    )
    membership.save(member)
    return member


def leave(member: Membership) -> None:
    """Have the server delete this machine's sessions."""
    _post(f"{member.url}/api/machine/leave", {}, member.credential)


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would carry the code or the credential to another address."""

    def redirect_request(self, *_: object) -> None:
        return None


def _post(address: str, body: object, credential: str = "") -> bytes:
    headers = {"Content-Type": "application/json"}
    headers |= {"Authorization": f"Bearer {credential}"} if credential else {}
    proxies = ProxyHandler(None if address.startswith("https:") else {})
    request = Request(address, msgspec.json.encode(body), headers)
    try:
        with build_opener(proxies, _NoRedirects).open(request, timeout=_TIMEOUT_SECONDS) as answer:
            return bytes(answer.read(2**20))
    except HTTPError as refusal:
        with refusal:
            is_unknown = refusal.code == HTTPStatus.UNAUTHORIZED
            raise (NotRecognised if is_unknown else UserError)(_reason(refusal)) from None
    except (OSError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise Unavailable(f"The team server cannot be reached: {reason}.") from None


def _reason(refusal: HTTPError) -> str:
    try:
        return str(json.loads(refusal.read(2**16))["error"])
    except (ValueError, LookupError, TypeError):
        return f"The server answered with status {refusal.code}. Is it a Sessionyard team server?"
