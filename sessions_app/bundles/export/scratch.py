"""A temporary file of numbered records, for what an export cannot hold in memory."""

import tempfile
from array import array
from typing import IO

from sessions_app.core import paths

_BUFFER_BYTES = 2**16


class ScratchFile:
    """It has no name, so nothing of it is left even if the process is killed."""

    def __init__(self) -> None:
        folder = paths.data_directory()  # the system's temporary one is often held in memory
        self._file: IO[bytes] = tempfile.TemporaryFile("w+b", _BUFFER_BYTES, dir=folder)  # noqa: SIM115
        self._offsets = array("q", [0])  # of each record, and of the end
        self._is_at_end = True

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def close(self) -> None:
        self._file.close()

    def append(self, record: bytes) -> None:
        if not self._is_at_end:
            self._file.seek(self._offsets[-1])
            self._is_at_end = True
        self._offsets.append(self._offsets[-1] + self._file.write(record))

    def read(self, number: int) -> bytes:
        self._is_at_end = False
        start = self._file.seek(self._offsets[number])
        return self._file.read(self._offsets[number + 1] - start)
