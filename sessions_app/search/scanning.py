"""Search for a substring or a regular expression, by reading the archive a slice at a time."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db.models import QuerySet

from sessions_app import transcript
from sessions_app.core.errors import UserError
from sessions_app.core.text import plain_text
from sessions_app.models import EntryRow, Session
from sessions_app.search import matching
from sessions_app.search.matching import HITS_PER_SESSION, Match
from sessions_app.search.query import Query

SLICE_SECONDS = 2.0
_BATCH = 100
_MAX_PROGRAM_BYTES = 2**21


class Pattern:
    """RE2 takes time in proportion to the text, whatever the pattern."""

    def __init__(self, query: Query) -> None:
        import re2

        options = re2.Options()
        options.log_errors, options.max_mem = False, _MAX_PROGRAM_BYTES
        options.never_capture = True
        source = query.filters.get("regex") or f"(?i){re2.escape(query.filters['contains'])}"
        try:
            self._compiled = re2.compile(f"(?m){source}", options)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace")
            raise UserError(
                f"The regular expression is not valid in RE2's syntax: {cause}"
            ) from None

    def is_in(self, text: str) -> bool:
        return self._compiled.search(text.encode(errors="replace")) is not None

    def first(self, text: str, start: int = 0, stop: int | None = None) -> tuple[int, int] | None:
        found = self._compiled.search(text.encode(errors="replace").decode(), start, stop)
        return (found.start(), found.end()) if found else None

    def all(self, text: str, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, int]]:
        while start <= (stop or len(text)) and (span := self.first(text, start, stop)):
            yield span
            if (start := max(span[1], start + 1)) >= len(text):
                return


@dataclass
class Scan:
    """One slice of a search. Sessions are read newest first."""

    matches: list[Match] = field(default_factory=list)
    cursor: str | None = None  # where the next slice begins
    done: int = 0  # sessions
    total: int = 0


def scan(query: Query, pattern: Pattern, within: Session | None, cursor: str, limit: int) -> Scan:
    updated_at, row, seq = _parse_cursor(cursor)
    places = matching.sessions_to_scan(query, within)
    left = [place for place in places if place[:2] <= (updated_at, row)]
    result = Scan(done=len(places) - len(left), total=len(places))
    deadline = time.monotonic() + SLICE_SECONDS
    for place in left:
        rows, listed = _rows(query, place), 0
        seq = seq if place.row == row else 0
        while batch := list(rows.filter(seq__gte=seq)[:_BATCH]):
            for loaded in transcript.load(batch):
                if len(result.matches) >= limit or (
                    time.monotonic() > deadline and loaded.row.seq > seq
                ):
                    result.cursor = f"{place.updated_at}.{place.row}.{loaded.row.seq}"
                    return result
                if not loaded.damage and pattern.is_in(plain_text(loaded.entry)):
                    listed += 1
                    if within or listed <= HITS_PER_SESSION:
                        result.matches.append(Match(loaded.row.id, place.row))
                    else:
                        result.matches[-1] = result.matches[-1]._replace(
                            more=listed - HITS_PER_SESSION
                        )
            seq = batch[-1].seq + 1
        result.done += 1
    return result


def _rows(query: Query, place: matching.ScanPlace) -> QuerySet[EntryRow]:
    rows = EntryRow.objects.filter(session=place.row).order_by("seq")
    if place.entry_ids is not None:
        return rows.filter(id__in=place.entry_ids)
    tests = {"kind__in": query.kinds or None, "time__gte": query.after, "time__lt": query.before}
    return rows.filter(**{name: value for name, value in tests.items() if value is not None})


def _parse_cursor(cursor: str) -> tuple[int, int, int]:
    try:
        updated_at, row, seq = map(int, cursor.split(".")) if cursor else (2**62, 0, 0)
    except ValueError:
        updated_at = row = seq = -1
    if not 0 <= seq < 2**62:
        raise UserError("cursor must be as an earlier page of this search gave it.")
    return updated_at, row, seq
