"""What every command on the team server does first."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.core.management import call_command
from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader

from sessions_app.core.errors import Conflict, Unavailable
from sessionyard.team import environment

_MIGRATION_LOCK = 0x5359_0002


@contextmanager
def team_database() -> Iterator[None]:
    """Set Django up for the team server, and migrate. A database error becomes a clear one."""
    environment.require_extra()
    os.environ["DJANGO_SETTINGS_MODULE"] = "sessionyard.team.settings"
    django.setup()
    try:
        _migrate()
        yield
    except Error as error:
        raise Unavailable(f"PostgreSQL at DATABASE_URL cannot be used: {error}") from None


def _migrate() -> None:
    from team_app.server import schema

    with connection.cursor() as cursor:
        cursor.execute("SET statement_timeout = 0")
        cursor.execute(
            "SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK]
        )  # several may start at once
    try:
        loader = MigrationLoader(connection)
        applied, known = set(loader.applied_migrations), set(loader.disk_migrations)
        if newer := sorted(name for app, name in applied - known if app == "team_app"):
            raise Conflict(
                f"A newer Sessionyard has migrated this database ({newer[-1]}). "
                "It was left untouched; upgrade Sessionyard."
            )
        if known - applied:
            call_command("migrate", verbosity=0, interactive=False)
        schema.create_views()
    finally:
        connection.close()  # and so the lock is released
