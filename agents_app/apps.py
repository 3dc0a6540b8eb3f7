from django.apps import AppConfig

from sessions_app.signals import session_deleted


class AgentsConfig(AppConfig):
    name = "agents_app"

    def ready(self) -> None:
        # Any command that indexes may finish a deletion that a crash cut short.
        session_deleted.connect(_remove_record)


def _remove_record(session_id: str, **_: object) -> None:
    from agents_app import records  # most commands never need it

    records.remove(session_id)
