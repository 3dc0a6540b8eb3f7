"""Give each of sessions_app's models a PostgreSQL view that holds only what the viewer may see.

So every query of every page starts from the one rule below, raw SQL included, and none can write.
Views, unlike row-level security, also bind a superuser. A column that the server does not store is
blank, and a model that it does not know is empty, so a machine's index can grow with no migration.
"""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from django.apps import apps
from django.db import connection, models, transaction

from sessions_app.indexing.write import usage_sums
from sessions_app.models import (
    TOKEN_FIELDS,
    EntryRow,
    Event,
    FileTouch,
    ModelCall,
    Session,
    SourceRow,
    UsageSum,
)
from team_app.models import StoredCall, StoredEntry, StoredEvent, StoredSession, StoredTouch
from team_app.server.visibility import VIEWER_SQL as VIEWER

_IS_SHARED = """(
    stored.root_id IN (SELECT session_id FROM team_session_share)
    OR (stored.machine_id, stored.scope) IN (SELECT machine_id, scope FROM team_project_share)
)"""
_IS_VISIBLE = f"""(
    stored.machine_id IN (SELECT id FROM team_app_machine WHERE owner_id = {VIEWER})
    OR {_IS_SHARED}
) AND {VIEWER} IS NOT NULL"""
_OF_VISIBLE_SESSION = 'JOIN session ON session."row" = stored.session_id'
_BLANKS = {"TextField": "''", "BinaryField": "''", "BooleanField": "false", "JSONField": "'{}'"}
_MARK = "Sessionyard view "


class _View(NamedTuple):
    stored: type[models.Model] | None
    rest: str  # what follows the table in FROM; without a table, what follows the columns
    columns: Mapping[str, str] = {}


_VIEWS: dict[type[models.Model], _View] = {
    Session: _View(
        StoredSession,
        "LEFT JOIN team_app_machine machine ON machine.id = stored.machine_id"
        f" LEFT JOIN auth_user person ON person.id = machine.owner_id WHERE {_IS_VISIBLE}",
        {
            "visible": "true",
            "store_id": "stored.id",
            "source_id": "CASE WHEN stored.has_store THEN 0 END",
            "title": "coalesce(nullif(stored.name, ''), stored.title)",
            "starred": f"stored.row IN (SELECT session_id FROM team_star WHERE user_id = {VIEWER})",
            "store_label": "person.username || ' · ' || machine.name",
            "owner": "person.username::text",
            "machine": "machine.name",
        },
    ),
    EntryRow: _View(StoredEntry, _OF_VISIBLE_SESSION),
    FileTouch: _View(StoredTouch, _OF_VISIBLE_SESSION),
    ModelCall: _View(StoredCall, _OF_VISIBLE_SESSION),
    UsageSum: _View(
        None,
        f"FROM model_call made WHERE {usage_sums.is_counted('made')}"
        f" GROUP BY {usage_sums.quarter_hour('made')}, session_id, model",
        {
            "time": usage_sums.quarter_hour("made"),
            "session_id": "session_id",
            "model": "model",
            "calls": "count(*)",
            "unpriced_calls": "count(*) - count(cost_usd)",
            **{name: f"sum({name})::bigint" for name in TOKEN_FIELDS},
            "priced_usd": "coalesce(sum(cost_usd), 0)",
        },
    ),
    Event: _View(
        StoredEvent,
        f"""WHERE CASE stored.audience
            WHEN 'viewers' THEN (SELECT true FROM session WHERE session.id = stored.session_id)
            WHEN 'owner' THEN stored.owner_id = {VIEWER}
            WHEN 'others' THEN stored.owner_id != {VIEWER}
        END""",
    ),
    SourceRow: _View(None, f"WHERE {VIEWER} IS NOT NULL"),  # one blank row, which `source` finds
}
_EMPTY = _View(None, "WHERE false")


def add_session_fields() -> None:
    for name in ("owner", "machine"):
        Session.add_to_class(name, models.TextField())


def shared_ids(session_ids: list[str]) -> set[str]:
    """Those of these sessions that the team can see."""
    with connection.cursor() as cursor:
        query = f"SELECT id FROM team_session stored WHERE id = ANY(%s) AND {_IS_SHARED}"
        cursor.execute(query, [session_ids])
        return {session_id for (session_id,) in cursor}


def create_views(**_: object) -> None:
    """Views that are current are left alone, since other web processes may be reading them."""
    if StoredSession._meta.db_table not in connection.introspection.table_names():
        return
    every = apps.get_app_config("sessions_app").get_models()
    ordered = sorted(every, key=lambda model: model is not Session)  # the others select from it
    statements = [_definition(model) for model in ordered]
    mark = _MARK + hashlib.sha256(repr(statements).encode()).hexdigest()
    with transaction.atomic(), connection.cursor() as cursor:
        if list(_existing_views().values()) == [mark] * len(statements):
            return
        _drop_views()
        for model, statement in zip(ordered, statements, strict=True):
            cursor.execute(statement)
            cursor.execute(f"COMMENT ON VIEW \"{model._meta.db_table}\" IS '{mark}'")


def drop_views_for_migration(plan: list[Any], **_: object) -> None:
    """PostgreSQL does not let a column change while a view uses it."""
    if plan:
        _drop_views()


def _existing_views() -> dict[str, str]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT relname, obj_description(oid, 'pg_class') FROM pg_class WHERE relkind = 'v'"
            " AND pg_table_is_visible(oid) AND starts_with(obj_description(oid, 'pg_class'), %s)",
            [_MARK],
        )
        return dict(cursor.fetchall())


def _drop_views() -> None:
    if names := ", ".join(map(connection.ops.quote_name, _existing_views())):
        with connection.cursor() as cursor:
            cursor.execute(f"DROP VIEW {names}")


def _definition(model: type[models.Model]) -> str:
    view = _VIEWS.get(model, _EMPTY)
    stored = {field.column for field in view.stored._meta.fields} if view.stored else set()
    columns = []
    for field in model._meta.fields:
        name = str(field.column)
        value = view.columns.get(name) or (f'stored."{name}"' if name in stored else _blank(field))
        columns.append(f'{value} AS "{name}"')
    table = f"FROM {view.stored._meta.db_table} stored" if view.stored else ""
    return (
        f'CREATE VIEW "{model._meta.db_table}" AS SELECT {", ".join(columns)} {table} {view.rest}'
    )


def _blank(field: "models.Field[Any, Any]") -> str:
    typed = field.target_field if isinstance(field, models.ForeignKey) else field
    value = "NULL" if field.null else _BLANKS.get(typed.get_internal_type(), "0")
    return f"{value}::{typed.db_type(connection)}"
