"""What an open page needs to be current. Each feed remembers what its page already has."""

from collections.abc import Iterator
from enum import Flag, auto
from operator import attrgetter
from typing import Any, Literal

from django.http import QueryDict
from django.template.loader import render_to_string

from sessions_app import transcript
from sessions_app.core import clock
from sessions_app.core.entries import Json, Kind
from sessions_app.core.event_types import EventType
from sessions_app.live.event_consumer import event_json
from sessions_app.live.frames import Frame
from sessions_app.models import EntryRow, Event, Session
from sessions_app.queries import newest_event_seq, select
from sessions_app.render import trees
from sessions_app.render.blocks import RECENT_ENTRIES
from sessions_app.render.windows import TranscriptPages
from sessions_app.views.history import Filters, history_context
from sessions_app.views.inbox import pinned_context, rail_context
from sessions_app.views.now import now_context
from sessions_app.views.parameters import Parameters, Position
from sessions_app.views.session import SessionParameters, children_by_call, tree_context, windows

MAX_CHANGED_ROWS = 900  # past this the page loads its transcript again, with a gap
_FRESH_MS = 10_000  # an older switch no longer moves a page
# Of a session: what a page shows at once, and what changes all the while as the session works.
_state = attrgetter(
    *("id", "parent_id", "title", "starred", "status", "activity", "reason"),
    *("pending_permissions", "process", "plan"),
)
_progress = attrgetter("revision", "read_through", "driven")


class Cursor(Parameters):
    page: Literal["", "now", "history", "session"] = ""
    session: str = ""
    revision: Position = 0
    epoch: int = 0
    copied: Position = 0
    events: Position | None = None


class Scope(Flag):
    """What an update covers, besides the frame."""

    FRAME = 0
    STREAMED_TEXT = auto()
    NEWS = auto()  # all but the summaries of a session that has only gone on working
    SUMMARIES = auto()
    TIMELINE = auto()  # the word that it is out of date; the page then asks for it
    PAGE = NEWS | SUMMARIES | TIMELINE


class Feed:
    """Updates the header, which every page has. Subclasses add their page's content."""

    pause = 0.25  # seconds between updates, at the least
    takes_turns = False  # whether it leaves anything out of NEWS

    def __init__(self) -> None:
        self._sent: dict[str, object] = {}
        self.streams: set[str] = set()  # the sessions whose streamed text the page shows

    def concerns(self, changed: set[str]) -> bool:
        return False

    def update(self, scope: Scope, frame: Frame) -> Json:
        """Empty if there is nothing new. `parts` maps elements' ids to their new content."""
        update: Json = {"parts": {}}
        self._add_frame(update, frame)
        if scope & (Scope.NEWS | Scope.SUMMARIES):
            self._add_content(update, scope, frame)
        if Scope.STREAMED_TEXT in scope:
            self._add_streamed_text(update)
        if Scope.TIMELINE in scope:
            self._add_timeline(update)
        return {name: value for name, value in update.items() if value != {}}

    def _add_frame(self, update: Json, frame: Frame) -> None:
        if self._is_new("needs_you", frame.needs_you):
            update["needs_you"] = frame.needs_you
        if self._is_new("progress", frame.progress):
            self._render(update, "index-state", "pages/index_state.html", progress=frame.progress)

    def _add_content(self, update: Json, scope: Scope, frame: Frame) -> None:
        pass

    def _add_streamed_text(self, update: Json) -> None:
        pass

    def _add_timeline(self, update: Json) -> None:
        pass

    def _render(self, update: Json, element: str, template: str, **context: Any) -> None:
        html = render_to_string(template, context)
        if self._is_new(element, hash(html)):
            update["parts"][element] = html

    def _is_new(self, name: str, value: object) -> bool:
        is_new = name not in self._sent or self._sent[name] != value
        self._sent[name] = value
        return is_new


class NowFeed(Feed):
    pause = 0.1

    def concerns(self, changed: set[str]) -> bool:
        return bool(changed) or not self._sent.get("has_rows")

    def _add_content(self, update: Json, scope: Scope, frame: Frame) -> None:
        context = now_context()
        self._sent["has_rows"] = "groups" in context
        self._render(update, "sessions", "pages/lists/now.html", **context)


class HistoryFeed(Feed):
    def __init__(self, filters: Filters) -> None:
        super().__init__()
        self.filters = filters

    def concerns(self, changed: set[str]) -> bool:
        return bool(changed)

    def _add_content(self, update: Json, scope: Scope, frame: Frame) -> None:
        context = history_context(self.filters)
        self._render(update, "sessions", "pages/lists/history.html", **context)


class SessionFeed(Feed):
    pause = 0.03
    takes_turns = True

    def __init__(self, cursor: Cursor, reading: SessionParameters) -> None:
        super().__init__()
        self.session_id, self.reading = cursor.session, reading
        self.epoch, self.revision, self.events = cursor.epoch, cursor.revision, cursor.events
        self.copied, self.tree_ids = cursor.copied, {cursor.session}
        self._session: Session | None = None
        self._tree: list[Session] = []
        self._cards_after: dict[int, list[tuple[object, ...]]] = {}

    def concerns(self, changed: set[str]) -> bool:
        return not self.tree_ids.isdisjoint(changed)

    def _add_frame(self, update: Json, frame: Frame) -> None:
        """The rail and the warnings, which other sessions change too."""
        super()._add_frame(update, frame)
        if self._is_new("live", frame.live) and self._session:
            self._add_rail(update, self._session, frame)
            self._add_pinned(update, self._session)

    def _add_rail(self, update: Json, session: Session, frame: Frame) -> None:
        context = rail_context(session, frame.rail)
        self._render(update, "session-rail", "pages/session/rail.html", **context)

    def _add_pinned(self, update: Json, session: Session) -> None:
        context = pinned_context(session)
        self._render(update, "session-pinned", "pages/session/pinned.html", **context)

    def _add_content(self, update: Json, scope: Scope, frame: Frame) -> None:
        node = trees.find(self.session_id)
        self._session = node.session if node else None
        if self._is_new("gone", node is None):
            update["gone"] = node is None
        if node is None:
            return
        session = node.session
        if "session-rail" not in self._sent:
            self._add_rail(update, session, frame)
        self._tree = [each.session for each in node.top.walk()]
        self.tree_ids = {each.id for each in self._tree}
        # A native subagent's text is streamed by the driven session above it.
        hosts = [session, *(each.session for each in node.ancestors() if not session.driven)]
        self.streams = {each.id for each in hosts}
        has_summaries = not self._has_only_gone_on(self._tree) or Scope.SUMMARIES in scope
        if has_summaries:
            self._add_summaries(update, node)
        if has_summaries or any(each.driven for each in hosts):
            self._add_streamed_text(update)
        if self.reading.view in ("", "talk"):
            self._add_entries(update, node)
            if has_summaries:
                self._add_cards(update, node)
        if switches := self._switches():
            update["events"] = switches
        if update["parts"] or len(update) > 1:
            update["cursor"] = {
                "epoch": str(self.epoch),  # too large for a JavaScript number
                "revision": self.revision,
                "copied": self.copied,
                "events": self.events,
            }

    def _has_only_gone_on(self, tree: list[Session]) -> bool:
        """False also if no row has changed: the news is then of something else, such as a check."""
        has_new_state = self._is_new("state", list(map(_state, tree)))
        return self._is_new("work", list(map(_progress, tree))) and not has_new_state

    def _add_summaries(self, update: Json, node: trees.Node) -> None:
        self._add_pinned(update, node.session)
        context = tree_context(node)
        for part in ("heading", "tree", "facts"):
            self._render(update, f"session-{part}", f"pages/session/{part}.html", **context)

    def _add_timeline(self, update: Json) -> None:
        tree = self._tree
        if self._session and self._is_new(
            "timeline", [(each.id, each.title, each.revision) for each in tree]
        ):
            update["tree_entries"] = sum(each.entry_count for each in tree)

    def _add_cards(self, update: Json, node: trees.Node) -> None:
        for call, children in children_by_call(node).items():
            states = list(map(_card_state, children))
            if call is not None and self._is_new(f"children-{call}", states):
                template = "pages/transcript/cards.html"
                self._render(update, f"call-{call}", template, children=children)

    def _add_streamed_text(self, update: Json) -> None:
        if self._session:
            self._render(update, "session-tail", "pages/session/tail.html", session=self._session)

    def _add_entries(self, update: Json, node: trees.Node) -> None:
        session = node.session
        same_layout = (session.epoch, session.copied_count) == (self.epoch, self.copied)
        rows = list(self._changed_rows(session)) if same_layout else None
        # Folds span several entries, so the page cannot make them one entry at a time.
        if rows is None or len(rows) > MAX_CHANGED_ROWS or any(row.abandoned for row in rows):
            update["reset"] = True
        elif rows or self._has_new_cards(node):
            pages = windows(node, self.reading)
            if places := self._changed_card_places(pages):
                rows += transcript.rows(session).filter(seq__in=places)
            blocks = pages.changed(rows)
            if blocks:
                update["entries"] = [(each.row.seq, pages.renderer.block(each)) for each in blocks]
        self.epoch, self.revision = session.epoch, session.revision
        self.copied = session.copied_count

    def _has_new_cards(self, node: trees.Node) -> bool:
        unplaced = children_by_call(node).get(None, [])
        return self._is_new("unplaced", list(map(_card_state, unplaced)))

    def _changed_card_places(self, pages: TranscriptPages) -> list[int]:
        """The blocks after which a card has appeared, changed or gone."""
        before = self._cards_after
        self._cards_after = {
            seq: list(map(_card_state, children)) for seq, children in pages.children_after.items()
        }
        places = before.keys() | self._cards_after.keys()
        return [seq for seq in places if before.get(seq) != self._cards_after.get(seq)]

    def _changed_rows(self, session: Session) -> Iterator[EntryRow]:
        if session.revision != self.revision:
            changed = "session_id = %s AND revision > %s LIMIT %s"
            yield from select(EntryRow, changed, session.row, self.revision, MAX_CHANGED_ROWS + 1)
        if self._is_new("activity", session.activity):
            rows = transcript.rows(session).order_by()
            recent = rows.filter(seq__gte=session.entry_count - RECENT_ENTRIES, abandoned=False)
            yield from recent.filter(kind=Kind.CALL, pair=None)

    def _switches(self) -> list[Json]:
        after, self.events = self.events, newest_event_seq()
        if after is None or after >= self.events:
            return []
        switches = select(
            Event,
            "seq > %s AND seq <= %s AND type = %s AND time > %s ORDER BY seq",
            *(after, self.events, EventType.SESSION_SWITCHED.value, clock.now() - _FRESH_MS),
        )
        return [event_json(event) for event in switches]


def feed_for(query: QueryDict) -> Feed:
    cursor = Cursor.read(query)
    if cursor.page == "session":
        return SessionFeed(cursor, SessionParameters.read(query))
    if cursor.page == "history":
        return HistoryFeed(Filters.read(query))
    return NowFeed() if cursor.page == "now" else Feed()


def _card_state(child: Session) -> tuple[object, ...]:
    return child.id, child.title, child.status, child.activity, child.updated_at, child.cost_usd
