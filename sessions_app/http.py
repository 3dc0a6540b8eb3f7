"""What views share: allowed methods, and JSON bodies."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest
from pydantic import BaseModel, ValidationError

from sessions_app.core.errors import UserError, describe_validation_error

View = TypeVar("View", bound=Callable[..., Any])
Body = TypeVar("Body", bound=BaseModel)


class WrongMethod(UserError):
    status = 405

    def __init__(self, method: str | None, allowed: tuple[str, ...]) -> None:
        super().__init__(f"{method} is not allowed here; use {' or '.join(allowed)}.")
        self.allowed = allowed


def allow(*methods: str) -> Callable[[View], View]:
    """Like Django's require_http_methods, but the refusal says why, as every other does."""

    def check(request: HttpRequest) -> None:
        if ("GET" if request.method == "HEAD" else request.method) not in methods:
            raise WrongMethod(request.method, methods)

    def decorate(view: View) -> View:
        async def checked_async(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            check(request)
            return await view(request, *args, **kwargs)

        def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            check(request)
            return view(request, *args, **kwargs)

        wrapper: Any = wraps(view)(checked_async if iscoroutinefunction(view) else checked)
        return wrapper  # type: ignore[no-any-return]

    return decorate


def parse_body(request: HttpRequest, model: type[Body]) -> Body:
    """The request's JSON object; no body counts as an empty one."""
    try:
        return model.model_validate_json(request.body.strip() or b"{}")
    except ValidationError as error:
        raise UserError(describe_validation_error(error)) from None


def whole_number(request: HttpRequest, name: str, default: int, most: int = 2**62) -> int:
    text = request.GET.get(name)
    if text is None:
        return default
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= most):
        raise UserError(f"{name} must be a whole number from 0 to {most}.")
    return int(text)
