"""Check an ATIF document, and split it into one file for each session of its tree."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import msgspec

from sessions_app.bundle_format import layout
from sessions_app.core import records
from sessions_app.core.entries import Json
from sessions_app.core.errors import TooLarge, UserError
from sessions_app.readers.base import session_id
from sessions_app.readers.files import MAX_DOCUMENT_BYTES, MAX_LINE_BYTES
from sessions_app.readers.formats import atif
from sessions_app.readers.parsing import convert

_SCHEMA = re.compile(r"ATIF-v1\.\d+")


@dataclass
class SplitTrajectory:
    files: dict[str, list[bytes]] = field(default_factory=dict)  # lines, by id; the root's first
    warnings: list[str] = field(default_factory=list)


def is_trajectory(path: Path) -> bool:
    """A bundle's own trajectory.json stands for that bundle, which holds more."""
    is_in_bundle = path.name in layout.FILE_NAMES and path.with_name(layout.RECEIPT).exists()
    return path.suffix.lower() == ".json" and path.is_file() and not is_in_bundle


def split(file: IO[bytes], label: str) -> SplitTrajectory:
    content = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise TooLarge(f"{label} is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MB.")
    document, tree = records.decode(content), SplitTrajectory()
    try:
        if document is None:
            raise ValueError("it is not a JSON object, or has too many values")
        _add(tree, document, None, None, depth=0)
    except ValueError as error:
        raise UserError(f"Nothing was imported: {label} is no ATIF trajectory: {error}") from None
    return tree


def _add(
    tree: SplitTrajectory, document: Json, parent_id: str | None, call_id: str | None, depth: int
) -> None:
    if depth > layout.MAX_DEPTH or len(tree.files) >= layout.MAX_FILES:
        raise TooLarge(
            f"A tree has at most {layout.MAX_FILES:,} sessions, {layout.MAX_DEPTH} deep."
        )
    trajectory = convert(document, atif.Trajectory)
    if not _SCHEMA.fullmatch(trajectory.schema_version):
        raise ValueError(f"its schema_version is {trajectory.schema_version[:40]!r}, not ATIF-v1")
    written = _objects(document, "steps")
    steps = list(_steps(written))
    if not steps:
        raise ValueError("it has no steps")
    has_metrics = any(step.metrics for step in steps)
    heading = atif.Heading(atif.FILE_VERSION, trajectory, parent_id, call_id, has_metrics)
    lines = [msgspec.json.encode(each) + b"\n" for each in (heading, *written)]
    if max(map(len, lines)) > MAX_LINE_BYTES:
        raise TooLarge(f"A step is larger than the limit of {MAX_LINE_BYTES >> 20} MB.")
    own_id = _session_id(trajectory, parent_id, lines)
    if tree.files.setdefault(own_id, lines) is not lines:
        raise ValueError("it holds the same trajectory twice")
    references = [
        (reference, result.source_call_id or None)
        for step in steps
        for result in step.results
        for reference in result.subagent_trajectory_ref
    ]
    elsewhere = [each.get("trajectory_path") for each, _ in references]
    for path in filter(None, (*elsewhere, document.get("continued_trajectory_ref"))):
        tree.warnings.append(f"{str(path)[:200]} is referred to, but must be imported on its own")
    callers = {str(each.get("trajectory_id")): call for each, call in references}
    for child in _objects(document, "subagent_trajectories"):
        _add(tree, child, own_id, callers.get(str(child.get("trajectory_id"))), depth + 1)


def _objects(document: Json, name: str) -> list[Json]:
    members = document.get(name) or []
    if not isinstance(members, list) or not all(isinstance(each, dict) for each in members):
        raise ValueError(f"{name} is not a list of objects")
    return members


def _steps(written: list[Json]) -> Iterator[atif.Step]:
    for number, step in enumerate(written, 1):
        try:
            yield convert(step, atif.Step)
        except ValueError as error:
            raise ValueError(f"step {number}: {error}") from None


def _session_id(trajectory: atif.Trajectory, parent_id: str | None, lines: list[bytes]) -> str:
    """One that Sessionyard exported keeps its id. Any other's stays the same as it grows.

    Tools reuse their ids, so the first step is part of it; without ids, every step is.
    """
    if "privacy" in trajectory.extra and re.match(layout.ID_PATTERN, trajectory.trajectory_id):
        return trajectory.trajectory_id
    ids = (trajectory.session_id, trajectory.trajectory_id)
    opening = hashlib.sha256(lines[1] if any(ids) else b"".join(lines[1:])).hexdigest()
    return session_id("atif", repr((parent_id, trajectory.agent.name, ids, opening)))
