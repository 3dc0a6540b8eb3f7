"""A generated store as the benchmarks use it: what is in it, and a copy to work on."""

import json
import re
import shutil
import sys
from functools import cached_property
from pathlib import Path

from benchmarks.store import make_store
from benchmarks.store.calls import Json
from benchmarks.store.other_formats import make_other_store

WORKSPACE = Path(__file__).resolve().parent.parent / ".bench"
_NEWEST = 10


def log(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Workload:
    """The giant session is held back, so that the other figures do not depend on it."""

    def __init__(self, store: Path) -> None:
        if not (store / "manifest.json").is_file():
            sys.exit(f"{store} has no manifest.json; make it with `python -m benchmarks.store`")
        self.store = store
        manifest = json.loads((store / "manifest.json").read_text(encoding="utf-8"))
        everything: list[Json] = manifest["sessions"]
        self.giant = next((each for each in everything if each["id"] == manifest["giant"]), None)
        self.sessions = [each for each in everything if each is not self.giant]
        self.sessions.sort(key=lambda session: session["totals"]["bytes"])
        self.needles: list[Json] = manifest["needles"]
        self.common_words: list[str] = manifest["common_words"]
        self._in_order = everything

    @classmethod
    def generated(cls, sessions: int, giant_mb: int = 0, agent: str | None = None) -> "Workload":
        """Made once, and kept in the workspace. Another `agent` than Claude Code has no giant."""
        store = WORKSPACE / f"store-{sessions}-{agent or giant_mb}"
        if not (store / "manifest.json").exists():
            log(f"Generating {sessions:,} sessions in {store}")
            shutil.rmtree(store, ignore_errors=True)
            if agent:
                make_other_store(agent, store, sessions)
            else:
                make_store(store, sessions, giant_mb=giant_mb)
        return cls(store)

    def total(self, name: str) -> int:
        return sum(session["totals"].get(name, 0) for session in self.sessions)

    def typical(self, count: int) -> list[Json]:
        """The sessions nearest the median size."""
        return self.sessions[max(0, (len(self.sessions) - count) // 2) :][:count]

    @cached_property
    def newest_names(self) -> list[tuple[str, ...]]:
        """For each of the newest sessions, what a list may know it by."""
        if "path" not in self._in_order[0]:  # another agent's, whose titles agentsview omits
            return [(each["title"], each["id"]) for each in self._in_order[-_NEWEST:]]
        paths = [self.store / session["path"] for session in self.sessions]
        newest = sorted(paths, key=lambda path: path.stat().st_mtime)[-_NEWEST:]
        return [(re.findall(r'"aiTitle":"(.*?)"', path.read_text())[0],) for path in newest]

    def copy_to(self, home: Path) -> None:
        held_back = shutil.ignore_patterns(f"{self.giant['id']}.jsonl") if self.giant else None
        shutil.copytree(self.store, home, ignore=held_back, dirs_exist_ok=True)

    def add_to(self, home: Path, session: Json) -> None:
        """The session's file appears whole, in one step."""
        target = home / session["path"]
        target.parent.mkdir(exist_ok=True)
        Path(shutil.copy2(self.store / session["path"], home / "incoming")).rename(target)
