"""From a commit to its sessions, and from a session to its commits and pull requests."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sessions_app import transcript
from sessions_app.core import git_output
from sessions_app.core.entries import Kind
from sessions_app.core.git import list_paths, query
from sessions_app.core.programs import CommandFailed
from sessions_app.links import entry_url
from sessions_app.models import EntryRow, Session
from sessions_app.search import matching
from sessions_app.search.blame.git_blame import blame_in
from sessions_app.search.blame.lines import attributed
from sessions_app.search.query import phrase_query
from sessions_app.transcript import LoadedEntry

HASH = re.compile("[0-9a-f]{7,64}", re.IGNORECASE)
_MAX_FILES, _MAX_REPOSITORIES, _MAX_ENTRIES = 50, 200, 300
# In a partial clone, asking for an unknown object would fetch it.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


class Product(NamedTuple):
    """A commit or a pull request."""

    name: str  # an abbreviated hash, or an address
    subject: str
    url: str  # of the entry that made it


class Products(NamedTuple):
    commits: list[Product]
    pull_requests: list[Product]


class CommitSession(NamedTuple):
    session: Session
    seq: int
    made_it: bool  # otherwise it wrote some of its lines


def products_of(session: Session) -> Products:
    """Of the session and its subagents, as far as a transcript shows them."""
    words = ("commit", "cherry-pick", "revert", "create", git_output.OWN_ACTION)
    queries = (phrase_query(word, (Kind.CALL, Kind.NOTICE)) for word in words)
    ids = {match.entry_id for match in matching.within_session(session, *queries)}
    rows = EntryRow.objects.filter(id__in=sorted(ids)[-10 * _MAX_ENTRIES :]).select_related(
        "session"
    )
    commits, pull_requests = {}, {}
    for loaded in transcript.load(rows.order_by("time", "seq")):
        row = loaded.row
        if row.seq >= row.session.copied_count:
            url, (command, output) = entry_url(row.session.id, row.seq), _exchange(loaded)
            for sha, subject in git_output.commits_made(command, output):
                commits[sha] = Product(sha, subject, url)
            for address in git_output.pull_requests_opened(command, output):
                pull_requests[address] = Product(address, "", url)
    return Products(list(commits.values()), list(pull_requests.values()))


def sessions_of(sha: str) -> list[CommitSession] | None:
    """Those that made the commit come first. None if no transcript or repository has it."""
    found = {each.session.id: each for each in _makers(sha.lower())}
    located = _locate(sha.lower(), (each.session.project_path for each in found.values()))
    for each in _writers(*located) if located else ():
        found.setdefault(each.session.id, each)
    return list(found.values()) if found or located else None


def _makers(sha: str) -> Iterator[CommitSession]:
    printed = phrase_query(sha[:7], (Kind.RESULT, Kind.NOTICE), prefix=True)
    rows = EntryRow.objects.filter(id__in=matching.latest_entries(printed, _MAX_ENTRIES))
    for row in rows.select_related("session").order_by("time"):
        seq = row.pair if row.kind == Kind.RESULT else row.seq
        if seq is not None and seq >= row.session.copied_count:
            for call in transcript.load(transcript.rows(row.session).filter(seq=seq)):
                made = git_output.commits_made(*_exchange(call))
                if any(sha.startswith(each.sha) or each.sha.startswith(sha) for each in made):
                    yield CommitSession(row.session, seq, made_it=True)


def _exchange(loaded: LoadedEntry) -> tuple[str, str]:
    """A call and its output. Those of a notice are its two lines."""
    tool, row = loaded.entry.tool, loaded.row
    if tool is None:
        action, _, outcome = loaded.entry.text.partition("\n")
        return action, outcome
    if tool.kind not in ("command", "other") or row.pair is None:
        return "", ""
    result = EntryRow.objects.filter(session=row.session_id, seq=row.pair)
    return f"{tool.name} {tool.subject}", "".join(e.entry.text for e in transcript.load(result))


def _locate(sha: str, likely: Iterable[str]) -> tuple[Path, str] | None:
    """A known repository that has the commit, and its whole hash."""
    local = Session.objects.filter(visible=True).exclude(held_in="import")
    projects = local.values_list("project_path", flat=True).distinct()
    present = [each for each in projects if os.path.isabs(each) and os.path.lexists(f"{each}/.git")]  # noqa: PTH117
    first = set(likely)
    for project in sorted(present, key=lambda each: each not in first)[:_MAX_REPOSITORIES]:
        if whole := query(
            project, "rev-parse", "-q", "--verify", f"{sha}^{{commit}}", variables=_OFFLINE
        ):
            return Path(project), whole
    return None


def _writers(repository: Path, sha: str) -> Iterator[CommitSession]:
    """A merge commit stands for all that it brings to its first parent."""
    parent = query(repository, "rev-parse", "-q", "--verify", f"{sha}^")
    compared = (parent, sha) if parent else ("--root", "--no-commit-id", sha)
    counts = list_paths(repository, "diff-tree", "-r", "--numstat", "--no-renames", *compared)
    changed = [line.split("\t", 2) for line in counts]
    for _, _, path in [each for each in changed if each[0] not in ("-", "0")][:_MAX_FILES]:
        with suppress(CommandFailed):  # such as a submodule
            file = blame_in(repository, path, "--root", f"{parent}..{sha}" if parent else sha)
            for line in attributed(file):
                if line.origin and not line.commit.is_boundary:
                    yield CommitSession(line.origin.session, line.origin.seq, made_it=False)
