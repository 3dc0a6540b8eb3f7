from django.apps import AppConfig

from sessions_app import slots
from sessions_app.signals import session_deleted

_SLOTS = {
    "head": "agents/head.html",
    "new_session": "agents/new_session_button.html",
    "first_run": "agents/first_run.html",
    "nothing_running": "agents/nothing_running.html",
    "connect": "agents/connect_button.html",
    "row_actions": "agents/row_actions.html",
    "unmerged": "agents/unmerged.html",
    "session_menu": "agents/menu_items.html",
    "session_links": "agents/links.html",
    "session_actions": "agents/actions.html",
    "session_tail": "agents/tail.html",
    "session_foot": "agents/composer.html",
    "session_panel": "agents/panel.html",
    "delete_dialog": "agents/left_worktrees.html",
}


class AgentsConfig(AppConfig):
    name = "agents_app"

    def ready(self) -> None:
        for slot, template in _SLOTS.items():
            slots.fill(slot, template)
        # Any command that indexes may finish a deletion that a crash cut short.
        session_deleted.connect(_remove_files)


def _remove_files(session_id: str, **_: object) -> None:
    from agents_app.actions import records  # most commands never need these
    from agents_app.actions.review import notes

    records.remove(session_id)
    notes.remove(session_id)
