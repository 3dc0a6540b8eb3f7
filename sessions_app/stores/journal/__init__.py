"""The journal: all that happens to a session that Sessionyard drives, one record a line."""

from sessions_app.stores.journal.reader import JournalReader

__all__ = ["JournalReader"]
