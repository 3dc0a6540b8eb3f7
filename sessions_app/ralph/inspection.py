"""inspect.json: each iteration with its agent's own data for the session."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from sessions_app import transcript
from sessions_app.archive.frames import ArchiveDamaged
from sessions_app.bundle_format.hashing import value_hash
from sessions_app.core import clock
from sessions_app.core.entries import Json
from sessions_app.indexing.state import store_locations
from sessions_app.models import Session
from sessions_app.ralph.matching import Link
from sessions_app.readers import registry
from sessions_app.redaction.privacy import Privacy
from sessions_app.serializers import rfc3339

FORMAT_VERSION = "1.0.0"
FILE_NAME = "inspect.json"
NOT_FOUND = "Session not found"


@dataclass(frozen=True)
class Inspection:
    content: bytes
    warnings: list[str]  # one for each entry without an export


def inspect(links: list[Link], privacy: Privacy, words: Sequence[str] = ()) -> Inspection:
    from sessions_app.redaction.masker import Masker  # slow to load, and the pages do not need it

    available = available_agents()
    masker = Masker(privacy, words)
    for link in links if masker.redacting else ():
        masker.learn_folder(link.session.cwd if link.session else "")
        masker.learn(_entry(link, available))
    for branch in {link.session.branch for link in links if link.session}:
        masker.learn_branch(branch or "")
    entries, warnings = [], []
    for link in links:
        entry = {name: masker.value(value) for name, value in _entry(link, available).items()}
        if privacy == "hashes" and entry["export"] is not None:
            entry |= {"export": None, "exportHash": value_hash(entry["export"])}
        if "error" in entry:
            iteration = link.iteration
            warnings.append(
                f"iteration {iteration.number} ({iteration.session_id}): {entry['error']}"
            )
        # Encoded one by one: a long run's sessions would be many times larger as objects.
        entries.append(msgspec.Raw(msgspec.json.encode(entry)))
    document = {
        "version": FORMAT_VERSION,
        "generatedAt": rfc3339(clock.now()),
        "entries": entries,
    }
    return Inspection(msgspec.json.format(msgspec.json.encode(document)) + b"\n", warnings)


def available_agents() -> set[str]:
    """Agents that have a reader, and a store or at least archived sessions."""
    stored = [place.reader for place in store_locations() if place.exists]
    indexed = Session.objects.filter(source__isnull=False).values_list("agent", flat=True)
    return {*stored, *indexed.distinct()} & set(registry.AGENTS)


def why_missing(agent: str, available: set[str]) -> str:
    return NOT_FOUND if agent in available else f"Agent {agent} not available"


def _entry(link: Link, available: set[str]) -> Json:
    iteration = link.iteration
    entry: Json = {
        "sessionId": iteration.session_id,
        "iteration": iteration.number,
        "startedAt": iteration.started_at,
        "agent": iteration.agent,
    }
    if iteration.project_mode is not None:
        entry["projectMode"] = iteration.project_mode
    if link.guessed:
        entry["guessed"] = True
    try:
        entry["export"] = transcript.native_export(link.session) if link.session else None
    except ArchiveDamaged as error:
        return entry | {"export": None, "error": f"Session cannot be read: {error}"}
    if entry["export"] is None:
        entry["error"] = why_missing(iteration.agent, available)
    return entry
