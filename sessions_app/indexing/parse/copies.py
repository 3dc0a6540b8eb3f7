"""Compare two archived copies of a session, so that the fullest is shown and nothing is lost."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from sessions_app.archive import frames
from sessions_app.core import records
from sessions_app.core.entries import Json, Kind
from sessions_app.indexing.parse.batch import CopyComparison, PendingEntry, PendingRemoval, Verdict
from sessions_app.indexing.parse.collector import Collector
from sessions_app.readers import registry
from sessions_app.readers.base import session_id

_CONVERSATION = (Kind.PROMPT, Kind.REPLY, Kind.THINKING, Kind.CALL, Kind.RESULT)

# Identifies an entry across copies. It excludes the text, so an edited entry is still the same one.
_Identity = tuple[object, ...]
_Location = tuple[int, int]  # a record's frame offset, and its offset within the frame


class _Entry(NamedTuple):
    time: int
    length: int
    digest: int
    location: _Location


class _Outline(NamedTuple):
    entries: dict[_Identity, _Entry]
    edited: set[_Identity]  # entries that no longer hold the text of the earlier copy
    damaged: bool
    revised_at: int


def compare(
    archive: Path, candidate: Path, preferred: bool, deleted: Collection[str]
) -> CopyComparison:
    """Decide whether to keep `archive`, replace it with `candidate`, or merge them.

    Entries are matched by identity, not by text, so a word masked in place is not a difference. The
    first rule that applies decides:
    - The agent shortened the session on purpose (see Reader.revised_at): replace.
    - The candidate lacks nothing: replace, if it adds entries or is `preferred`.
    - It only lacks entries, like a truncated file, a stub or an older copy: keep.
    - Each has entries of its own, and the candidate's are later: the session was continued in a
      truncated file, so merge.
    - They are different conversations: the one with more entries wins.

    `preferred` says that the candidate wins a tie. The `deleted` sessions are ignored.
    """
    if (
        preferred
        and _line_digests(archive) == _line_digests(candidate)
        and frames.is_intact(archive)
    ):
        return CopyComparison(Verdict.MERGE)  # adds no records, but takes over the cursor
    old = _outline(archive, deleted, {})
    new = _outline(candidate, deleted, old.entries)
    lacking, added = old.entries.keys() - new.entries, new.entries.keys() - old.entries
    if lacking and preferred and new.entries and 0 < old.revised_at <= new.revised_at:
        return CopyComparison(Verdict.REPLACE, lacks_entries=True)
    if not (lacking and added):
        replace = not lacking and (preferred or bool(added))
        verdict = Verdict.REPLACE if replace else Verdict.KEEP
        return CopyComparison(verdict, bool(lacking), bool(new.edited))
    latest = max(entry.time for entry in old.entries.values())
    continued = any(new.entries[each].time > latest for each in added)
    related = len(lacking) < len(old.entries) or len(new.entries) < len(old.entries)
    if continued and related and not old.damaged:
        verdict = Verdict.MERGE
    elif len(new.entries) + preferred > len(old.entries):
        verdict = Verdict.REPLACE
    else:
        verdict = Verdict.KEEP
    return CopyComparison(verdict, lacks_entries=True)


def merge(archive: Path, candidate: Path, partial: bool, deleted: Collection[str]) -> None:
    """Append the records that only the candidate has, and take over its cursor.

    `partial` records that the source now holds less than the archive.
    """
    known_lines = set(_line_digests(archive))
    known_locations: set[_Location] = set()
    if partial:
        old, new = _outline(archive, deleted, {}).entries, _outline(candidate, deleted, {}).entries
        known_locations = {new[each].location for each in new.keys() & old}
        known_locations -= {new[each].location for each in new.keys() - old}
    lines, cursor = [], {}
    for read in _reads(candidate):
        cursor = read.cursor
        lines += [
            line
            for location, line in _located_lines(read)
            if location not in known_locations and xxh3_64_intdigest(line) not in known_lines
        ]
    if ends := [read.end for read in _reads(archive)]:
        frames.append(archive, frames.read_header(archive), ends[-1], lines, cursor, 0, partial)


def write_without(path: Path, deleted: Collection[str]) -> Path | None:
    """Copy an archive without the records of its deleted inline subagents.

    Returns the temporary copy's path, or None if the archive has no such records.
    """
    temporary, size, dropped = frames.temporary_path(path), 0, False
    for read, collector, _ in _collected(path):
        lines = []
        for location, line in _located_lines(read):
            key = collector.inline_records.get(location)
            if key and session_id(collector.reader.name, key) in deleted:
                dropped = True
            else:
                lines.append(line)
        header = frames.read_header(path)
        _, size = frames.append(
            temporary, header, size, lines, read.cursor, read.skipped, read.partial
        )
    if dropped:
        return temporary
    temporary.unlink(missing_ok=True)
    return None


def _outline(path: Path, deleted: Collection[str], earlier: dict[_Identity, _Entry]) -> _Outline:
    """The conversation entries of an archive, and which of them lost text since `earlier`."""
    entries: dict[_Identity, _Entry] = {}
    edited: dict[_Identity, bool] = {}
    by_key: dict[tuple[str, int | None], _Identity] = {}
    seen: Counter[_Identity] = Counter()
    damaged, revised_at = False, 0
    for read, collector, parsed in _collected(path):
        damaged |= read.damaged
        revised_at = max([revised_at, *map(collector.reader.revised_at, parsed)])
        for session, delta in collector.deltas.items():
            if session_id(collector.reader.name, session) in deleted:
                continue
            for step in delta.steps:
                # A later entry replaces an earlier one with the same key.
                if isinstance(step, PendingEntry | PendingRemoval):
                    entries.pop(by_key.pop((session, step.key), ()), None)
                if not isinstance(step, PendingEntry) or step.kind not in _CONVERSATION:
                    continue
                identity: _Identity = (session, step.kind, step.call or (step.key, step.time))
                if step.key is None:
                    seen[identity] += 1
                    identity = (*identity, seen[identity])
                else:
                    by_key[session, step.key] = identity
                text, location = step.text or b"", (step.frame, step.start)
                digest = xxh3_64_intdigest(text)
                entries[identity] = _Entry(step.time or 0, len(text), digest, location)
                edited[identity] = identity in earlier and _loses_text(earlier[identity], text)
    return _Outline(entries, {each for each in entries if edited[each]}, damaged, revised_at)


def _loses_text(earlier: _Entry, text: bytes) -> bool:
    """Text that grew loses nothing. Nor does text of the same length: a word was masked in it."""
    has_grown = xxh3_64_intdigest(text[: earlier.length]) == earlier.digest
    return not has_grown and len(text) != earlier.length


def _collected(path: Path) -> Iterator[tuple[frames.StoredRead, Collector, list[Json]]]:
    """Each read of an archive, with the collector that has parsed it and its records."""
    collector = None
    for read in _reads(path):
        if collector is None:
            header = frames.read_header(path)
            collector = Collector(registry.reader(header.reader), header.key)
        parsed: list[Json] = []
        for frame in read.frames:
            decoded = [records.decode(line) for line in frame.lines]
            collector.add_frame(frame, decoded)
            parsed += filter(None, decoded)
        yield read, collector, parsed
        for delta in collector.deltas.values():
            delta.steps.clear()


def _reads(path: Path) -> Iterator[frames.StoredRead]:
    """An empty source has no archive."""
    if path.exists():
        yield from frames.stored_reads(path, 0)


def _located_lines(read: frames.StoredRead) -> Iterator[tuple[_Location, bytes]]:
    for frame in read.frames:
        start = 0
        for line in frame.lines:
            yield (frame.offset, start), line
            start += len(line) + 1


def _line_digests(path: Path) -> list[int]:
    return [xxh3_64_intdigest(line) for read in _reads(path) for _, line in _located_lines(read)]
