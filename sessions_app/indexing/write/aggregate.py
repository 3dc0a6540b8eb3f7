"""The running summary of a session's records, from which its columns are derived."""

import msgspec
from msgspec import Struct, field

from sessions_app.core.items import DrivenSession, Title
from sessions_app.indexing.parse.batch import RecordSummary
from sessions_app.models import Session


class SessionAggregate(Struct, omit_defaults=True):
    store: RecordSummary = field(default_factory=RecordSummary)
    journal: RecordSummary = field(default_factory=RecordSummary)
    driven: DrivenSession | None = None
    external_title: Title | None = None
    native_id: str = ""
    folder: str = ""  # of its source
    modified: int = 0  # its source's time, for a session whose records have none
    next_seq: int = 0  # for the store's next entry; the journal may have used later numbers
    priced_calls: int = 0
    all_shared: bool = False  # each of its model calls is in another session too

    @property
    def is_subagent(self) -> bool:
        facts = self.store.facts
        return bool(facts.subagent or facts.parent_key or facts.parent_id)


_decode = msgspec.msgpack.Decoder(SessionAggregate).decode


def load_aggregate(session: Session) -> SessionAggregate:
    return _decode(session.aggregate) if session.aggregate else SessionAggregate()


def store_aggregate(session: Session, aggregate: SessionAggregate) -> None:
    session.aggregate = msgspec.msgpack.encode(aggregate)
