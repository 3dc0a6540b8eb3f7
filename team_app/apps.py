from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate, pre_migrate

from sessions_app import backend, slots

_SLOTS = {
    "every_head": "team/head.html",
    "navigation": "team/navigation.html",
    "row_actions": "team/row_actions.html",
    "session_actions": "team/session_actions.html",
    "session_tail": "team/session_tail.html",
    "session_foot": "team/composer.html",
}


class TeamConfig(AppConfig):
    """Installed only on a team server."""

    name = "team_app"

    def ready(self) -> None:
        from team_app.server import schema, visibility

        schema.add_session_fields()
        connection_created.connect(visibility.guard)
        pre_migrate.connect(schema.drop_views_for_migration, self)
        post_migrate.connect(schema.create_views, self)
        for slot, template in _SLOTS.items():
            slots.fill(slot, template)

        from team_app.server.backend import Backend

        backend.team = Backend()
