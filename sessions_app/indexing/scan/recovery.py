"""Restore an archive that was set aside although it is the fullest copy of its session."""

from pathlib import Path

from sessions_app.archive import frames
from sessions_app.core import paths
from sessions_app.indexing.parse import copies
from sessions_app.indexing.parse.batch import Verdict
from sessions_app.indexing.scan.sources import Sources
from sessions_app.readers import registry

_CHECKED = "checked_copies"  # a setting: the names of the set-aside archives already compared


def restore_fullest_copies(sources: Sources) -> None:
    """Earlier versions set the archive aside whenever a transcript shrank. Undo that."""
    checked = set(sources.database.setting(_CHECKED) or ())
    new = [path for path in frames.copies_set_aside() if path.name not in checked]
    for path in sorted(new, reverse=True):
        if path.parent.name in registry.READERS and frames.is_readable(path):
            _restore_if_fuller(sources, path)
    if new:
        sources.database.set_setting(_CHECKED, [path.name for path in frames.copies_set_aside()])


def _restore_if_fuller(sources: Sources, earlier: Path) -> None:
    source_id = earlier.name.partition(".")[0]
    deleted = sources.updater.marks.deleted
    row = sources.row(source_id)
    current = paths.data_directory() / row.archive if row else earlier.with_name(f"{source_id}.zst")
    comparison = copies.compare(earlier, current, preferred=True, deleted=deleted)
    if source_id in deleted or not comparison.lacks_entries:
        return
    if comparison.verdict is Verdict.REPLACE:
        return
    if row:
        sources.clear(row)
    if comparison.verdict is Verdict.MERGE:
        copies.merge(earlier, current, partial=True, deleted=deleted)
    elif copies.compare(current, earlier, preferred=True, deleted=deleted).lacks_entries:
        frames.set_aside(current)
    frames.replace(current, earlier)
