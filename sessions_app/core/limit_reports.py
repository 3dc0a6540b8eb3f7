"""The context windows and quotas that agents in terminals have told their status lines."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from sessions_app.core import clock, paths
from sessions_app.core.items import MAX_COUNT, Quota

_KEPT_MS = 30 * 24 * 3600 * 1000


class LimitReport(Struct):
    version: Literal[1]
    agent: str
    native_id: str
    context_limit: Annotated[int, Meta(gt=0, lt=MAX_COUNT)] | None
    # Each window's minutes, its used percentage and its reset time.
    quotas: list[tuple[int, Annotated[float, Meta(ge=0)], int]]
    time: int = 0

    def readings(self) -> list[Quota]:
        return [
            Quota(minutes, min(used, 100.0), self.time, reset)
            for minutes, used, reset in self.quotas
        ]


class LimitReports:
    def __init__(self) -> None:
        self.context_limits: dict[str, int | None] = {}  # by native id
        self._read: dict[Path, int] = {}  # the modification time of the folder and of each file

    def take_new(self) -> list[LimitReport]:
        """The reports written since the last call. With none, it costs one `stat`."""
        folder, reports = paths.limit_reports(), []
        with suppress(OSError):
            for path in folder.glob("*.json") if self._has_changed(folder) else ():
                with suppress(OSError, msgspec.DecodeError):
                    if self._has_changed(path):
                        reports += self._load(path)
        self.context_limits |= {report.native_id: report.context_limit for report in reports}
        return reports

    def _has_changed(self, path: Path) -> bool:
        before, self._read[path] = self._read.get(path), path.stat().st_mtime_ns
        return before != self._read[path]

    def _load(self, path: Path) -> list[LimitReport]:
        written = self._read[path] // 1_000_000
        if written < clock.now() - _KEPT_MS:
            path.unlink()
            return []
        report = msgspec.json.decode(path.read_bytes(), type=LimitReport)
        report.time = written
        return [report]
