"""Whose eyes a query reads with. Outside `visible_to`, the pages' models have no rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

VIEWER_SQL = "nullif(current_setting('sessionyard.viewer', true), '')::integer"

_viewer: ContextVar[int | None] = ContextVar("viewer", default=None)


@contextmanager
def visible_to(user_id: int | None) -> Iterator[None]:
    """Within it, sessions_app's models hold what this user may see. It follows tasks."""
    token = _viewer.set(user_id)
    try:
        yield
    finally:
        _viewer.reset(token)


def viewer() -> int | None:
    return _viewer.get()


def guard(connection: BaseDatabaseWrapper, **_: object) -> None:
    if _name_the_viewer not in connection.execute_wrappers:
        connection.execute_wrappers.append(_name_the_viewer)


def _name_the_viewer(
    execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]
) -> Any:
    """The viewer is sent with each query and ends with it, so a pooled connection keeps none."""
    if many or not sql.lstrip(" \n(")[:6].upper().startswith(("SELECT", "WITH")):
        return execute(sql, params, many, context)
    naming = f"SET LOCAL sessionyard.viewer = '{_viewer.get() or ''}'; "
    result = execute(naming + sql, params, many, context)
    context["cursor"].nextset()
    return result
