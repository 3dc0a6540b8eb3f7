"""OpenCode's store."""

from sessions_app.readers.formats.opencode import OpenCodeStoreReader


class OpenCodeReader(OpenCodeStoreReader):
    program = "opencode"
