"""The rules that every reader keeps, as tests for pytest."""

import json
import os
import shutil
import subprocess
import sys
from codecs import BOM_UTF8
from pathlib import Path
from random import Random
from typing import Any, ClassVar

import msgspec
from msgspec.structs import replace

from sessions_app.archive.loader import numbered_entries
from sessions_app.core import records
from sessions_app.core.entries import Entry, Json
from sessions_app.indexing.parse.batch import PendingEntry, RecordSummary
from sessions_app.indexing.parse.collector import Collector
from sessions_app.readers import registry
from sessions_app.readers.base import Reader, Source
from sessionyard.testing import mutation, reading

_TEXT_FILES = (".json", ".jsonl", ".md")


class ReaderContract:
    """Subclass it as `TestSomething`, and set `agent` and `home`. The sample is never changed."""

    agent: ClassVar[str]  # the reader's registered name
    home: ClassVar[Path]  # a folder that holds a sample store where a user's home would
    mutation_rounds: ClassVar[int] = 150

    @property
    def reader(self) -> Reader[Any]:
        return registry.reader(self.agent)

    def _sources(self, home: Path) -> list[tuple[Path, Source]]:
        faults = [problem for name, problem in registry.plugin_problems() if name == self.agent]
        assert not faults, faults
        assert registry.registration(self.agent), f"no reader is registered as {self.agent}"
        found = list(reading.discover(self.reader, home))
        sources = [(root, each) for root, each in found if isinstance(each, Source)]
        assert sources, f"no session was found in {home}: {found}"
        return sources

    def _logs(self, home: Path) -> list[tuple[str, list[Json]]]:
        sources = [source for _, source in self._sources(home)]
        return [(each.key, reading.fetch_all(self.reader, each)[0]) for each in sources]

    def test_the_sample_holds_a_conversation(self) -> None:
        read = [reading.collect(self.reader, key, log)[0] for key, log in self._logs(self.home)]

        assert any(each.own.summary.has_conversation for each in read)

    def test_a_change_to_a_file_leads_to_its_sources(self) -> None:
        for root, source in self._sources(self.home):
            located = type(self.reader)().locate(root, Path(source.path))

            assert source.path in [each.path for each in located if isinstance(each, Source)]

    def test_a_source_that_has_not_changed_gives_nothing_new(self) -> None:
        for _, source in self._sources(self.home):
            again = self.reader.fetch(source, reading.fetch_all(self.reader, source)[1], 2**21)

            assert (again.lines, again.restart, again.more) == ([], False, False), source.path

    def test_reading_a_record_at_a_time_equals_reading_all_at_once(self) -> None:
        for key, log in self._logs(self.home):
            stepwise = reading.collect(self.reader, key, [], *([record] for record in log))

            assert _outcome(stepwise) == _outcome(reading.collect(self.reader, key, log)), key

    def test_a_page_can_rebuild_each_entry_from_its_record_alone(self) -> None:
        for key, log in self._logs(self.home):
            state, indexed = self.reader.start(key), []
            for record in log:
                try:
                    items = self.reader.digest(state, record, numbered_entries(self.reader, record))
                    indexed += [(record, item) for item in items if isinstance(item, Entry)]
                except records.SHAPE_ERRORS:
                    continue
            for record, entry in reversed(indexed):
                rebuilt = numbered_entries(self.reader, record)[entry.part]

                assert _as_shown(entry) == _as_shown(rebuilt), key

    def test_a_bom_and_crlf_read_like_a_clean_file(self, tmp_path: Path) -> None:
        home = shutil.copytree(self.home, tmp_path / "sample")

        def outcomes() -> list[object]:
            logs = sorted(self._logs(home), key=lambda each: (each[0], len(each[1])))
            return [_outcome(reading.collect(self.reader, key, log)) for key, log in logs]

        clean = outcomes()
        for path in _files(home):
            if path.suffix in _TEXT_FILES:
                content = path.read_bytes().removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
                path.write_bytes(BOM_UTF8 + content.replace(b"\n", b"\r\n"))

        assert outcomes() == clean

    def test_every_mutated_record_is_read_or_counted_as_damaged(self) -> None:
        logs = [(key, log) for key, log in self._logs(self.home) if log]
        for seed in range(self.mutation_rounds):
            rng = Random(seed)
            key, log = rng.choice(logs)

            assert_survives(self.reader, key, mutation.mutated(log, rng), rng)

    def test_the_store_is_untouched_and_its_archive_outlives_it(self, tmp_path: Path) -> None:
        home = shutil.copytree(self.home, tmp_path / "sample")
        before = {path: path.read_bytes() for path in _files(home)}
        own = tmp_path / "own"
        (own / "config").mkdir(parents=True)
        in_projects = set(reading.roots(self.reader, home)) - set(self.reader.roots(home, {}))
        (own / "config/sessionyard.toml").write_text(
            "".join(
                f'[[stores]]\nagent = "{self.agent}"\npath = {json.dumps(str(root))}\n'
                for root in in_projects
            )
        )

        listed = _list_sessions(home, own)
        assert self.agent in {session["agent"] for session in listed}
        assert {path: path.read_bytes() for path in _files(home)} == before

        for path in before:
            path.unlink()
        shutil.rmtree(own / "sessionyard/cache")
        assert _list_sessions(home, own) == listed


def assert_survives(reader: Reader[Any], key: str, log: list[Json], rng: Random) -> None:
    """Each record is read or counted as damaged, and the session can still be exported."""
    cut = rng.randrange(len(log))
    collectors = reading.collect(reader, key, log[:cut], log[cut:])
    assert sum(each.record_count + each.skipped_lines for each in collectors) == len(log)
    archived = (records.decode(msgspec.json.encode(record)) for record in log)
    msgspec.json.encode(reader.export(filter(None, archived)))


def _outcome(collectors: list[Collector]) -> dict[str, tuple[RecordSummary, list[object]]]:
    """What the index would hold of each session, apart from its entries' places in the archive."""
    sessions: dict[str, tuple[RecordSummary, list[object]]] = {}
    for collector in collectors:
        for key, delta in collector.deltas.items():
            summary, steps = sessions.setdefault(key, (RecordSummary(), []))
            summary.merge(delta.summary)
            steps += [
                replace(step, start=0) if isinstance(step, PendingEntry) else step
                for step in delta.steps
            ]
    return sessions


def _as_shown(entry: Entry) -> Entry:
    return replace(entry, key="", message="", call_id="", time=None)


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _list_sessions(home: Path, own: Path) -> list[Json]:
    passed_on = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    ran = subprocess.run(
        [sys.executable, "-m", "sessionyard", "session", "list", "--json"],
        env=passed_on | {"HOME": str(home), "OPENAGENTS_HOME": str(own)},
        cwd=own,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    names = ("id", "agent", "parent_id", "title", "cwd", "tool_calls", "output_tokens", "cost_usd")
    listed = [{name: session[name] for name in names} for session in json.loads(ran.stdout)]
    return sorted(listed, key=lambda session: session["id"])
