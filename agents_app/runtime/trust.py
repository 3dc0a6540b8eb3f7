"""Decides whether an agent may load a repository's own configuration."""

import asyncio
import secrets
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from agents_app.background import spawn, stop
from agents_app.permissions import config_files
from agents_app.permissions.findings import Finding, Location, find
from agents_app.permissions.rules import Rules
from agents_app.process.agent_process import AgentFailure
from agents_app.runtime.approvals import Approvals
from sessions_app.core import paths
from sessions_app.journal.schema import Option, UserRequest

_TRUST = "trust"
_OPTIONS = [
    Option(_TRUST, "allow_once", "Trust these files"),
    Option("reject", "reject_once", "Start without them"),
]
_SHOWN_CHARACTERS = 20_000  # of each file
_waiting: set[asyncio.Event] = set()  # set whenever any session's question is answered


class Answers(Struct):
    version: int = 1
    repositories: dict[str, dict[str, bool]] = {}  # by path, then by a finding's fingerprint


async def decide(
    rules: Rules, location: Location, environment: Mapping[str, str], approvals: Approvals
) -> bool:
    """Whether the repository is trusted, asking the user if necessary.

    The agent's own trust record comes first. Without one, a repository that would run nothing
    needs no decision. Otherwise the user is asked once, and again when the findings change. An
    answer in one session also applies to the others that are asking.
    """
    recorded = await asyncio.to_thread(rules.recorded_trust, location, environment)
    if recorded is not None:
        return recorded
    while True:  # the files are read again after an answer, since they may have changed meanwhile
        found = await asyncio.to_thread(find, rules.files, location, config_files.home(environment))
        trusted = saved_answer(location.repository, found)
        if trusted is not None:
            return trusted
        await _ask(location.repository, found, approvals)


def saved_answer(repository: Path, findings: list[Finding]) -> bool | None:
    """None if the user has not yet seen one of the findings."""
    known = _load().repositories.get(str(repository), {})
    answers = [known.get(finding.fingerprint) for finding in findings]
    return None if None in answers else all(answers)


def remember(repository: Path, findings: list[Finding], trusted: bool) -> None:
    answers = _load()
    known = answers.repositories.setdefault(str(repository), {})
    known.update({finding.fingerprint: trusted for finding in findings})
    _save(answers)


def has_answer(repository: Path) -> bool:
    return str(repository) in _load().repositories


def forget(repository: Path) -> None:
    answers = _load()
    answers.repositories.pop(str(repository), None)
    _save(answers)


async def _ask(repository: Path, findings: list[Finding], approvals: Approvals) -> None:
    """Return once there is an answer about these findings, from this session or another."""

    async def answered_elsewhere() -> None:
        while saved_answer(repository, findings) is None:
            await changed.wait()
            changed.clear()

    changed = asyncio.Event()
    _waiting.add(changed)
    approvals.accepting = True
    here = spawn(approvals.ask(_request(repository, findings)))
    elsewhere = spawn(answered_elsewhere())
    try:
        await asyncio.wait([here, elsewhere], return_when=asyncio.FIRST_COMPLETED)
    finally:
        _waiting.discard(changed)
        await stop(here)
        await stop(elsewhere)
    if here.cancelled():
        return
    option_id = here.result().option_id
    if option_id is None:
        raise AgentFailure(f"The question whether to trust {repository} was not answered")
    remember(repository, findings, option_id == _TRUST)
    for event in _waiting:
        event.set()


def _request(repository: Path, findings: list[Finding]) -> UserRequest:
    def describe(finding: Finding) -> str:
        hidden = len(finding.text) - _SHOWN_CHARACTERS
        rest = f"\n({hidden:,} more characters are not shown)" if hidden > 0 else ""
        return f"# {finding.path}\n{finding.text[:_SHOWN_CHARACTERS]}{rest}"

    return UserRequest(
        id=secrets.token_hex(6),
        title=f"Do you trust {repository}? These files in it can run commands without asking. "
        "Your answer holds until they change.",
        kind="trust",
        options=_OPTIONS,
        text="\n\n".join(map(describe, findings)),
    )


def _load() -> Answers:
    """A lost or damaged file only means that the user is asked again."""
    try:
        return msgspec.json.decode(_path().read_bytes(), type=Answers)
    except (OSError, msgspec.DecodeError):
        return Answers()


def _save(answers: Answers) -> None:
    paths.write_atomically(_path(), msgspec.json.encode(answers))


def _path() -> Path:
    return paths.data_directory() / "trust.json"
