"""The websocket at /api/events: stored events, in order, from the client's cursor."""

import asyncio
import json
from urllib.parse import parse_qs

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import DatabaseError
from django.db.models import Min

from sessions_app import backend
from sessions_app.core import hub
from sessions_app.core.entries import Json
from sessions_app.core.event_types import EventType
from sessions_app.models import Event
from sessions_app.queries import newest_event_seq
from sessions_app.serializers import rfc3339

_BATCH = 200
MAX_TEXT = 80_000  # characters; escaped, an event then stays under the 1 MiB that clients take


def event_json(event: Event) -> Json:
    data = dict(event.data)
    for name, value in event.data.items():
        if isinstance(value, str) and len(value) > MAX_TEXT:
            data |= {name: value[:MAX_TEXT], "truncated": True}
    fields = {"seq": event.seq, "type": event.type, "session_id": event.session_id}
    return data | fields | {"time": rfc3339(event.time)}


def events_after(cursor: int) -> list[Json]:
    """The next events; or a reset, if those are pruned or the cursor is not from this index.

    A cursor of 0 asks for all that are kept.
    """
    if backend.team:
        oldest, newest = backend.team.event_range()
    else:
        newest = newest_event_seq()
        oldest = Event.objects.aggregate(seq=Min("seq"))["seq"] or newest + 1
    if cursor and not oldest - 1 <= cursor <= newest:
        return [{"seq": newest, "type": EventType.RESET, "session_id": None}]
    following = Event.objects.filter(seq__gt=cursor).order_by("seq")[:_BATCH]
    return [event_json(event) for event in following]


class EventConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    _sender: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        after = parse_qs(self.scope["query_string"].decode("latin-1")).get("after", [""])[0]
        if not after:
            cursor = await database_sync_to_async(newest_event_seq, thread_sensitive=False)()
        else:
            cursor = int(after) if after.isascii() and after.isdigit() and len(after) < 19 else -1
        await self.accept()
        self._sender = asyncio.create_task(self._send_from(cursor))

    async def disconnect(self, code: int) -> None:
        if self._sender:
            self._sender.cancel()

    async def _send_from(self, cursor: int) -> None:
        read = database_sync_to_async(events_after, thread_sensitive=False)
        with hub.subscribe() as subscription:
            while True:
                try:
                    events = await read(cursor)
                except DatabaseError:
                    events = []  # the cache is being built again, which ends in a notice
                for event in events:
                    await self.send(json.dumps(event))
                    cursor = event["seq"]
                if len(events) < _BATCH:
                    await subscription.changes()
