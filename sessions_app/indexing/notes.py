"""What the writer remembers of a session; its row's visible columns follow from this."""

import msgspec
from msgspec import Struct, field

from sessions_app.indexing.batch import Summary
from sessions_app.models import Session
from sessions_app.stores.items import Driven, Title


class Notes(Struct, omit_defaults=True):
    store: Summary = field(default_factory=Summary)
    journal: Summary = field(default_factory=Summary)
    driven: Driven | None = None
    caption: Title | None = None
    native_id: str = ""
    folder: str = ""  # of its source
    modified: int = 0  # its source's time, for a session whose records have none
    next_seq: int = 0  # for the store's next entry; a journal may have taken later places
    priced_calls: int = 0
    all_shared: bool = False  # each of its model calls is in another session too

    @property
    def is_subagent(self) -> bool:
        facts = self.store.facts
        return bool(facts.subagent or facts.parent_key or facts.parent_id)


_decode = msgspec.msgpack.Decoder(Notes).decode


def notes_of(session: Session) -> Notes:
    return _decode(session.notes) if session.notes else Notes()


def keep_notes(session: Session, notes: Notes) -> None:
    session.notes = msgspec.msgpack.encode(notes)
