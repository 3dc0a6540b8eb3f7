"""The exporter's entry points for agents_app. It is slow to import, so they load it on use."""

from sessions_app.core import paths
from sessions_app.models import Session
from sessions_app.queries import visible_session


def save_bundle(session_id: str) -> None:
    """Write one session's replay, summary and receipt under the home, in place of the last."""
    from sessions_app.bundles.export.exporter import Export
    from sessions_app.bundles.export.packing import write_folders

    if session := visible_session(session_id):
        paths.bundles().mkdir(mode=0o700, exist_ok=True)
        write_folders(
            Export(session).top_files(), paths.bundles(), staging_in=paths.data_directory()
        )


def summary_markdown(session: Session) -> str:
    """The text of the session's PR_SUMMARY.md, redacted."""
    from sessions_app.bundles.export.exporter import Export

    return Export(session).summary()
