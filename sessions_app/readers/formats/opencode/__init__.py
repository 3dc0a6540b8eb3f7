"""The store of OpenCode, which Kilo Code shares."""

from sessions_app.readers.formats.opencode.reader import OpenCodeStoreReader

__all__ = ["OpenCodeStoreReader"]
