"""The base of a reader whose sessions are JSONL files that grow."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from sessions_app.core.items import Facts, Item
from sessions_app.readers import patterns
from sessions_app.readers.base import Problem, Source
from sessions_app.readers.files import FileReader, file_source
from sessions_app.readers.parsing import ParsingReader
from sessions_app.readers.state import subagent_key


class JsonlReader(ParsingReader, FileReader[Any]):
    """Its files are given as patterns below the root: see `patterns`.

    Of two files with one key, that of the earlier pattern is read. A pattern without `{key}` leaves
    the key to `identify`.
    """

    logs: ClassVar[tuple[str, ...]] = ()
    # Files that `context` reads, from a transcript's folder. `{stem}` is the transcript's.
    sidecars: ClassVar[tuple[str, ...]] = ()
    # Other files with these patterns are reported as being in an unknown format.
    unknown_files: ClassVar[tuple[str, ...]] = ()

    @property
    def transcript_patterns(self) -> tuple[str, ...]:
        return self.logs

    def watched_trees(self, root: Path) -> list[Path]:
        nested = [each for each in self.transcript_patterns if "/" in each]
        return list(dict.fromkeys(patterns.fixed_folder(root, each) for each in nested))

    def watched_folders(self, root: Path) -> list[Path]:
        flat = [each for each in self.transcript_patterns if "/" not in each]
        return list(dict.fromkeys(patterns.fixed_folder(root, each) for each in flat))

    def discover(self, root: Path) -> Iterable[Source | Problem]:
        for found in patterns.candidates(root, (*self.transcript_patterns, *self.unknown_files)):
            yield from [found] if isinstance(found, Problem) else self.sources_at(root, found)

    def locate(self, root: Path, changed: Path) -> Iterable[Source | Problem]:
        transcripts = self._transcripts_beside(root, changed) or [changed]
        return [found for path in transcripts for found in self.sources_at(root, path)]

    def sources_at(self, root: Path, path: Path) -> Iterable[Source | Problem]:
        return super().locate(root, path)

    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        if not path.is_relative_to(root):
            return None
        inside = path.relative_to(root).as_posix()
        for place, pattern in enumerate(self.transcript_patterns):
            if match := patterns.expression(pattern).fullmatch(inside):
                own, parent = (match.groupdict().get(name, "") for name in ("key", "parent"))
                key = subagent_key(parent, own) if parent and own else own
                rank = len(self.transcript_patterns) - place
                return file_source(path, key, own, rank, self.sidecar_paths(path))
        is_unknown = any(patterns.expression(each).fullmatch(inside) for each in self.unknown_files)
        if is_unknown and not self._is_sidecar(path) and path.is_file():
            return Problem(str(path), "not a session in a known format")
        return None

    def identify(self, source: Source) -> str:
        return source.key or Path(source.path).stem

    def sidecar_paths(self, transcript: Path) -> list[Path]:
        return [
            transcript.parent / name.replace("{stem}", transcript.stem) for name in self.sidecars
        ]

    def finish(self, state: Any) -> Iterable[Item]:
        yield from super().finish(state)
        root_session, is_below, _ = state.key.partition("/")
        names_parents = any("{parent}" in each for each in self.transcript_patterns)
        if is_below and names_parents and not state.has_parent:
            yield Facts(subagent=True, parent_key=root_session)

    def _is_sidecar(self, path: Path) -> bool:
        names = (each.rpartition("/")[2].replace("{stem}", "*") for each in self.sidecars)
        return patterns.fits_end(names, path)

    def _transcripts_beside(self, root: Path, sidecar: Path) -> list[Path]:
        """One in a folder above its transcripts is noticed by the next scan."""
        if not self._is_sidecar(sidecar):
            return []
        beside = patterns.candidates(sidecar.parent, ["*"])
        files = (path for path in beside if isinstance(path, Path) and path != sidecar)
        return [
            path
            for path in files
            if sidecar in self.sidecar_paths(path)
            and patterns.fits_end(self.transcript_patterns, path)
        ]
