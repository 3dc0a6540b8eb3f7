"""Keep each source's row in step with the copy that is to be read, and make its next job."""

from pathlib import Path

import msgspec

from sessions_app import paths
from sessions_app.indexing import archive, removal
from sessions_app.indexing.batch import Job
from sessions_app.indexing.database import blank
from sessions_app.indexing.discovery import Candidate, Catalogue
from sessions_app.indexing.ledger import Ledger
from sessions_app.indexing.writer import held_in
from sessions_app.models import SourceRow
from sessions_app.stores import registry


class Sources:
    def __init__(self, ledger: Ledger, catalogue: Catalogue, archiving: bool) -> None:
        self.ledger, self.database, self.catalogue = ledger, ledger.database, catalogue
        self.archiving = archiving

    def row(self, source_id: str) -> SourceRow | None:
        return self.database.first(SourceRow, "id = ?", source_id)

    def adopt_archives(self) -> None:
        """Give a row to each archive that the index lacks, as after the cache was deleted."""
        known = set(self.database.column("SELECT id FROM source"))
        for path in paths.archive().glob("*/*.zst"):
            if path.stem in known or path.parent.name not in registry.READERS:
                continue
            try:
                header = archive.read_header(path)
            except archive.ArchiveDamaged:
                path.rename(path.with_suffix(".damaged"))
                continue
            fields = msgspec.structs.asdict(header) | {"id": path.stem, "missing": True}
            place = str(path.relative_to(paths.own()))
            self.database.save(blank(SourceRow, **fields, archive=place, unknown_types={}))

    def keep_cached_frames(self) -> None:
        """Archiving has been turned on: move what was read without it."""
        for source in self.database.find(SourceRow, "archive LIKE 'cache/%'"):
            cached, place = paths.own() / source.archive, self._archive(source.reader, source.id)
            if place != source.archive:
                (paths.own() / place).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if cached.exists():
                    cached.replace(paths.own() / place)
                source.archive = place
                self.database.save(source)

    def is_due(self, source_id: str) -> bool:
        """Whether there is something to read. A source that is gone is marked on the way."""
        if source_id.removeprefix(removal.JOURNAL_PREFIX) in self.ledger.marks.deleted:
            return False
        known = self.database.run(
            "SELECT path, signature, missing FROM source WHERE id = ?", source_id
        ).fetchone()
        best = self.catalogue.best(source_id)
        if best and known == (best.source.path, best.source.signature, False):
            return False
        row = self.row(source_id) if known else None
        if self._chosen(source_id, row):
            return True
        if row is None:
            return False
        if self.catalogue.has_trouble_with(row.path):
            return not row.signature
        if not registry.reader(row.reader).archived:
            removal.drop_source(self.ledger, row)
            (paths.own() / row.archive).unlink(missing_ok=True)
            return False
        self._mark_missing(row, True)
        return not row.signature

    def unread_bytes(self, source_id: str, size: int) -> int:
        read = self.database.value("SELECT size_read FROM source WHERE id = ?", source_id)
        return max(size - (read or 0), 0)

    def job(self, source_id: str, budget: int) -> Job | None:
        row = self.row(source_id)
        chosen = self._chosen(source_id, row)
        if chosen:
            row = self._follow(source_id, row, chosen)
        if row is None:
            return None
        return Job(
            id=source_id,
            header=archive.Header(
                reader=row.reader,
                key=row.key,
                native_id=row.native_id,
                root=row.root,
                label=row.label,
                path=row.path,
            ),
            source=chosen.source if chosen else None,
            archive=row.archive,
            archive_size=row.archive_size,
            cursor=msgspec.msgpack.decode(row.cursor) if row.cursor else {},
            state=bytes(row.state),
            budget=budget,
        )

    def start_over(self, row: SourceRow, why: str) -> None:
        """After a crash before the next commit, the old cursor leads here again."""
        shown = "SELECT id, status FROM session WHERE source_id = ? AND visible"
        self.ledger.cleared.update(self.database.run(shown, row.row))
        removal.clear_source(self.ledger, row)
        if why == "replaced" and registry.reader(row.reader).archived:
            removal.set_aside(row)
        elif why != "replay":
            (paths.own() / row.archive).unlink(missing_ok=True)

    def _chosen(self, source_id: str, row: SourceRow | None) -> Candidate | None:
        best = self.catalogue.best(source_id)
        if best is None:
            return None
        if best.store.reader == registry.IMPORT and paths.journal(source_id).exists():
            return None
        if row and row.reader != registry.IMPORT and best.store.tier < (1 if row.label else 2):
            return None  # the archive of a better copy comes before a lesser one
        if row and row.path != best.source.path and self.catalogue.has_trouble_with(row.path):
            return None
        return best

    def _follow(self, source_id: str, row: SourceRow | None, chosen: Candidate) -> SourceRow:
        store, source = chosen
        if row is None:
            row = blank(SourceRow, id=source_id, unknown_types={})
        elif (row.reader, row.label) != (store.reader, store.label):
            self.start_over(row, "replaced")
        elif row.path == source.path and not row.missing:
            return row
        if not row.archive or row.reader != store.reader:
            row.archive = self._archive(store.reader, source_id)
        row.reader, row.root, row.label = store.reader, str(store.root), store.label
        row.key, row.native_id, row.path = source.key, source.native_id or source.key, source.path
        self.database.save(row)
        self._mark_missing(row, False)
        return row

    def _mark_missing(self, row: SourceRow, missing: bool) -> None:
        if row.missing == missing:
            return
        row.missing, row.error = missing, ""
        self.database.save(row)
        update = "UPDATE session SET held_in = ? WHERE source_id = ? RETURNING id"
        for session_id in self.database.column(update, held_in(row), row.row):
            self.ledger.settle_where("id = ?", session_id, changed=True)

    def _archive(self, reader: str, source_id: str) -> str:
        lasting = self.archiving and registry.reader(reader).archived
        folder: Path = paths.archive() if lasting else paths.cached_frames()
        return str((folder / reader / f"{source_id}.zst").relative_to(paths.own()))
