"""The team server's side of sessions_app.backend."""

from collections.abc import Iterator
from typing import Any

import msgspec
import zstandard
from django.db import connection
from django.db.models import Exists, OuterRef

from sessions_app.core.entries import Entry
from team_app.models import StoredSession
from team_app.server import events, search
from team_app.server.visibility import viewer

_decode = msgspec.json.Decoder(Entry).decode


class Backend:
    def entries(self, row_ids: list[int]) -> dict[int, Entry]:
        if not row_ids:
            return {}
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT stored.id, content FROM team_entry stored"
                " JOIN session ON session.row = stored.session_id WHERE stored.id = ANY(%s)",
                [row_ids],
            )
            unpack = zstandard.ZstdDecompressor().decompress
            return {row_id: _decode(unpack(content)) for row_id, content in cursor.fetchall()}

    def matches(self, query: Any, within: Any) -> Iterator[Any]:
        return search.matches(query, within)

    def own(self, sessions: Any) -> Any:
        own = StoredSession.objects.filter(machine__owner__id=viewer() or 0)
        return sessions.filter(Exists(own.filter(row=OuterRef("row"))))

    def event_range(self) -> tuple[int, int]:
        return events.number_range()
