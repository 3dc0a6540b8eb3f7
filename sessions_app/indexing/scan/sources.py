"""Choose which file of a session is read, and keep the source's row up to date with it.

A source is one session's records. Several files may hold them, such as a synced copy or a stub in a
worktree's folder. The archive continues one of these, the current file (`SourceRow.path`). Each
other one is compared with the archive once per change; see parse.copies.
"""

import msgspec

from sessions_app.archive import frames
from sessions_app.core import paths
from sessions_app.indexing.parse.batch import CopyComparison, Job, JobKind, Verdict
from sessions_app.indexing.scan.discovery import Candidate, StoreCatalog
from sessions_app.indexing.write import removal
from sessions_app.indexing.write.database import blank
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.indexing.write.writer import held_in
from sessions_app.models import SourceRow
from sessions_app.readers import registry
from sessions_app.readers.base import Source

_PROBED = "probed"  # a setting: each deleted source's signature when it was last probed


class Sources:
    def __init__(self, updater: SessionUpdater, catalog: StoreCatalog, archiving: bool) -> None:
        self.updater, self.database, self.catalog = updater, updater.database, catalog
        self.archiving = archiving
        self._folders = {  # by whether the archive lasts
            lasting: folder.relative_to(paths.data_directory())
            for lasting, folder in ((True, paths.archive()), (False, paths.cached_frames()))
        }
        self.to_compare: set[str] = set()  # sources that no longer continue their archives
        self._probed: dict[str, str] = self.database.setting(_PROBED) or {}

    def row(self, source_id: str) -> SourceRow | None:
        return self.database.first(SourceRow, "id = ?", source_id)

    def register_archives(self) -> None:
        """Create a row for each archive that the index lacks, as after the cache was deleted."""
        known = set(self.database.column("SELECT id FROM source"))
        for path in paths.archive().glob("*/*.zst"):
            if path.stem in known or path.parent.name not in registry.READERS:
                continue
            try:
                header = frames.read_header(path)
            except frames.ArchiveDamaged:
                path.rename(path.with_suffix(".damaged"))
                continue
            fields = msgspec.structs.asdict(header) | {"id": path.stem, "missing": True}
            self.database.save(
                _new_row(**fields, archive=str(path.relative_to(paths.data_directory())))
            )

    def move_cached_frames(self) -> None:
        """Move frames from the cache into the archive, once archiving has been turned on."""
        for source in self.database.find(SourceRow, "archive LIKE 'cache/%'"):
            location = self._archive(source.reader, source.id)
            if location != source.archive:
                cached, target = (
                    paths.data_directory() / each for each in (source.archive, location)
                )
                target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if cached.exists():
                    cached.replace(target)
                source.archive = location
                self.database.save(source)

    def check_archives(self, skipped: set[str]) -> None:
        """Verify each archive that another program has changed, and clear its source if damaged.

        The next read then repairs it from the source. Without a source there is nothing to repair
        it from, so the rows stay and the loss is reported.
        """
        own = paths.data_directory()
        stamps = "SELECT id, archive, archive_stamp FROM source WHERE archive_size"
        for source_id, archive, stamp in self.database.run(stamps).fetchall():
            now = frames.stamp(f"{own}/{archive}")
            if now == stamp or source_id in skipped or not (row := self.row(source_id)):
                continue
            if frames.is_intact(own / archive, row.archive_size):
                row.archive_stamp, row.error = now, ""
            elif self.catalog.copies(source_id):
                self.clear(row)
            else:
                self._mark_missing(row, True)
                row.error = f"the file is gone, and its archive ({archive}) is missing or damaged"
            self.database.save(row)

    def is_up_to_date(self, source_id: str) -> bool:
        """A quick test for the usual case in a scan: one file, unchanged since it was read."""
        indexed = self.database.run(
            "SELECT path, signature, missing, compared FROM source WHERE id = ?", source_id
        ).fetchone()
        files = [copy.source for copy in self.catalog.copies(source_id)]
        return [indexed] == [(each.path, each.signature, False, "{}") for each in files]

    def needs_reading(self, source_id: str) -> bool:
        """Whether one of its files or its archive holds something that the index lacks."""
        if self._is_deleted(source_id):
            return self._may_be_continued(source_id, self.catalog.copies(source_id))
        row = self.row(source_id)
        return bool(self._unread_copy(source_id, row) or (row and not row.signature))

    def handle_missing_files(self, source_id: str) -> None:
        """Record whether the file that a source was read from is still there.

        If it is gone, an agent's session is shown from its archive. Journals and imports have no
        lasting archive, so their sessions leave the index. Nothing is concluded while another copy
        waits to be read, or while the file's folder cannot be read.
        """
        if self._is_deleted(source_id) or not (row := self.row(source_id)):
            return
        self._forget_absent_copies(row, self.catalog.copies(source_id))
        if self._unread_copy(source_id, row) or self.catalog.is_unreadable(row.path):
            return
        is_current = any(_is_read(row, each) for each in self._eligible(source_id, row))
        if is_current or registry.reader(row.reader).archived:
            self._mark_missing(row, not is_current)
        else:
            removal.drop_source(self.updater, row)
            (paths.data_directory() / row.archive).unlink(missing_ok=True)

    def is_read_whole(self, source_id: str, source: Source) -> bool:
        """Whether its next job reads the entire file, as for a comparison or a JSON document."""
        return source_id in self.to_compare or source.is_document or source.path.endswith(".json")

    def unread_bytes(self, source_id: str, size: int) -> int:
        read = self.database.value("SELECT size_read FROM source WHERE id = ?", source_id)
        return max(size - (read or 0), 0)

    def job(self, source_id: str, budget: int) -> Job | None:
        if source_id in self.updater.marks.deleted:
            return self._probe(source_id, budget)
        row = self.row(source_id)
        chosen = self._unread_copy(source_id, row)
        if chosen and (row is None or row.reader != chosen.store.reader):
            row = self._begin(source_id, row, chosen)
        if row is None:
            return None
        comparing = source_id in self.to_compare and chosen is not None
        self.to_compare.discard(source_id)
        return Job(
            id=source_id,
            task=JobKind.COMPARE if comparing else JobKind.READ,
            header=_header(chosen) if chosen else _stored_header(row),
            source=chosen.source if chosen else None,
            preferred=comparing and chosen is not None and self._is_preferred(row, chosen),
            deleted=self.updater.marks.deleted if comparing else set(),
            archive=row.archive,
            archive_size=row.archive_size,
            cursor=msgspec.msgpack.decode(row.cursor) if row.cursor else {},
            state=bytes(row.state),
            budget=budget,
        )

    def set_current_file(self, row: SourceRow, header: frames.ArchiveHeader) -> None:
        """Make the file in `header` the current one, which the archive continues."""
        if row.path == header.path and row.label == header.label and not row.missing:
            if row.compared.pop(header.path, None):
                self.database.save(row)
            return
        previous, row.path = row.path, header.path
        row.root, row.label = header.root, header.label
        row.key, row.native_id = header.key, header.native_id
        row.compared.pop(header.path, None)
        for copy in self.catalog.copies(row.id):
            if copy.source.path == previous != row.path and _is_unchanged(row, copy):
                self._record_comparison(row, previous, copy.source.signature, lacks_entries=False)
        row.missing, row.error = False, ""
        self._save_location(row)

    def apply_comparison(self, row: SourceRow, job: Job, comparison: CopyComparison) -> None:
        """Carry out a comparison's verdict. The worker has already appended what is merged."""
        assert job.source is not None
        if comparison.verdict is Verdict.KEEP:
            self._record_comparison(
                row, job.source.path, job.source.signature, comparison.lacks_entries
            )
            self.database.save(row)
            return
        self.set_current_file(row, job.header)
        if comparison.verdict is Verdict.REPLACE:
            path = paths.data_directory() / row.archive
            compared = row.compared  # kept, or two copies could replace each other for ever
            self.clear(row)
            row.compared = compared
            self.database.save(row)
            if comparison.lacks_entries or comparison.lacks_text:
                frames.set_aside(path)
            frames.replace(path, frames.temporary_path(path))
        else:
            row.signature = ""
            self.database.save(row)

    def record_probe(self, job: Job) -> None:
        assert job.source is not None
        self._probed[job.id] = job.source.signature
        self.database.set_setting(_PROBED, self._probed)

    def clear(self, row: SourceRow) -> None:
        """Clear a source so that it is read again, its archive first. Safe to repeat."""
        shown = "SELECT id, status FROM session WHERE source_id = ? AND visible"
        self.updater.cleared.update(self.database.run(shown, row.row))
        removal.clear_source(self.updater, row)

    def _is_deleted(self, source_id: str) -> bool:
        return source_id.removeprefix(removal.JOURNAL_PREFIX) in self.updater.marks.deleted

    def _eligible(self, source_id: str, row: SourceRow | None) -> list[Candidate]:
        """The files that a session may be read from, best first.

        Stores rank by tier: the agent's own, then an extra store, then an import. The result is
        empty, so that the archive stays as it is, if:
        - the best file is an import of a session that Sessionyard drove itself;
        - the archive came from a higher tier than any file that is left;
        - the current file's folder is unreadable just now, so the file may not be gone.

        Otherwise every file of the best tier is eligible, since size alone does not say which is
        fullest. One of a lower tier counts only if it is already the current file, or is larger
        than the best, which may be a stub.
        """
        copies = self.catalog.copies(source_id)
        if not copies:
            return []
        store, source = copies[0]
        if store.reader == registry.IMPORT and paths.journal(source_id).exists():
            return []
        if row and row.reader != registry.IMPORT and store.tier < (1 if row.label else 2):
            return []  # the archive of a higher tier outranks a file of a lower one
        if row and row.path != source.path and self.catalog.is_unreadable(row.path):
            return []
        if not registry.reader(store.reader).archived:
            return copies[:1]
        return [
            each
            for each in copies
            if (each.store.reader, each.source.rank) == (store.reader, source.rank)
            and (
                each.store.tier == store.tier
                or each.source.size > source.size
                or (row and row.path == each.source.path)
            )
        ]

    def _unread_copy(self, source_id: str, row: SourceRow | None) -> Candidate | None:
        """The next file to read: the current one if it changed, else one not yet compared."""
        copies = self._eligible(source_id, row)
        if row is None:
            return next(iter(copies), None)
        unread = [
            each
            for each in copies
            if not _is_read(row, each)
            and row.compared.get(each.source.path, [""])[0]
            != self._comparison_key(row, each.source.signature)
        ]
        return min(unread, key=lambda each: each.source.path != row.path, default=None)

    def _record_comparison(
        self, row: SourceRow, path: str, signature: str, lacks_entries: bool
    ) -> None:
        """Record that a file lost its comparison, so that it is skipped until it changes."""
        row.compared[path] = [self._comparison_key(row, signature), lacks_entries]

    def _comparison_key(self, row: SourceRow, signature: str) -> str:
        """A copy is compared again when it changes, and when the current file is gone."""
        is_there = any(each.source.path == row.path for each in self.catalog.copies(row.id))
        return signature if is_there else f"{signature} alone"

    def _forget_absent_copies(self, row: SourceRow, copies: list[Candidate]) -> None:
        if absent := row.compared.keys() - {each.source.path for each in copies}:
            row.compared = {path: at for path, at in row.compared.items() if path not in absent}
            self.database.save(row)

    def _is_preferred(self, row: SourceRow, chosen: Candidate) -> bool:
        """Whether a copy outranks the current file, should both hold the same entries."""
        followed = [each for each in self.catalog.copies(row.id) if each.source.path == row.path]
        return all(
            (chosen.store.tier, chosen.source.rank, chosen.source.modified)
            >= (each.store.tier, each.source.rank, each.source.modified)
            for each in followed
        )

    def _begin(self, source_id: str, row: SourceRow | None, chosen: Candidate) -> SourceRow:
        """Create the row of a new source, or of an import that an agent's store now supplies."""
        if row:
            self.clear(row)
            (paths.data_directory() / row.archive).unlink(missing_ok=True)
        row = _new_row(
            **msgspec.structs.asdict(_header(chosen)),
            id=source_id,
            row=row and row.row,
            archive=self._archive(chosen.store.reader, source_id),
        )
        self.database.save(row)
        return row

    def _may_be_continued(self, source_id: str, copies: list[Candidate]) -> bool:
        """Whether a deleted session's transcript has changed since it was last probed."""
        if not copies or not registry.reader(copies[0].store.reader).archived:
            return False
        newest = max((each.source for each in copies), key=lambda source: source.modified)
        is_later = newest.modified > self.updater.marks.deleted_through[source_id]
        return is_later and self._probed.get(source_id) != newest.signature

    def _probe(self, source_id: str, budget: int) -> Job:
        newest = max(self.catalog.copies(source_id), key=lambda each: each.source.modified)
        header, source = _header(newest), newest.source
        return Job(id=source_id, task=JobKind.PROBE, header=header, source=source, budget=budget)

    def _mark_missing(self, row: SourceRow, missing: bool) -> None:
        if row.missing != missing:
            row.missing, row.error = missing, ""
            self._save_location(row)

    def _save_location(self, row: SourceRow) -> None:
        self.database.save(row)
        update = "UPDATE session SET held_in = ?, store_label = ? WHERE source_id = ? RETURNING id"
        for session_id in self.database.column(update, held_in(row), row.label, row.row):
            self.updater.recompute_where("id = ?", session_id, changed=True)

    def _archive(self, reader: str, source_id: str) -> str:
        lasting = self.archiving and registry.reader(reader).archived
        return f"{self._folders[lasting]}/{reader}/{source_id}.zst"


def _new_row(**values: object) -> SourceRow:
    return blank(SourceRow, **values, unknown_types={}, compared={}, subagent_ids=[])


def _is_unchanged(row: SourceRow, copy: Candidate) -> bool:
    return row.signature == copy.source.signature


def _is_read(row: SourceRow, copy: Candidate) -> bool:
    return row.path == copy.source.path and _is_unchanged(row, copy)


def _header(copy: Candidate) -> frames.ArchiveHeader:
    store, source = copy
    return frames.ArchiveHeader(
        reader=store.reader,
        key=source.key,
        native_id=source.native_id or source.key,
        root=str(store.root),
        label=store.label,
        path=source.path,
    )


def _stored_header(row: SourceRow) -> frames.ArchiveHeader:
    return msgspec.convert(row, frames.ArchiveHeader, from_attributes=True)
