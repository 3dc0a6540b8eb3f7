"""The JSON API: each installed app's `api.ROUTERS`, and the rules that hold for all of them."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

import pydantic
from django.apps import apps
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver
from django.utils.module_loading import module_has_submodule
from django.views.decorators.http import require_safe
from ninja import NinjaAPI, Router
from ninja.errors import HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation
from ninja.params.models import QueryModel
from ninja.parser import Parser
from pydantic_core import InitErrorDetails, PydanticCustomError, from_json

from sessions_app.core.errors import UserError, describe_validation_error, reject_unknown
from sessionyard.failures import failure

_ERROR_SCHEMA = {
    "type": "object",
    "properties": {"error": {"type": "string"}},
    "required": ["error"],
}
_ERROR_RESPONSE = {
    "description": "What is wrong",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
}


class SessionyardAPI(NinjaAPI):
    def get_content_type(self) -> str:
        return "application/json"

    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_operation_url_name(self, operation: Operation, router: Any) -> str:
        return operation.view_func.__name__.replace("_", "-")

    def get_openapi_schema(self, **options: Any) -> OpenAPISchema:
        """Adds what ninja does not see: the gate's token, and the errors that middleware writes."""
        schema = super().get_openapi_schema(**options)
        schema["components"]["schemas"]["Error"] = _ERROR_SCHEMA
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        for operations in schema["paths"].values():
            for operation in operations.values():
                operation["responses"] |= {"4XX": _ERROR_RESPONSE, "5XX": _ERROR_RESPONSE}
        return schema


class StrictJsonParser(Parser):
    """Unlike the json module, it refuses text that cannot be stored, such as half a surrogate."""

    def parse_body(self, request: HttpRequest) -> Any:
        return from_json(request.body.strip() or b"{}")


def api_urls(
    routers: list[Router] | None = None,
) -> tuple[list[URLResolver | URLPattern], str, str]:
    api = SessionyardAPI(
        title="Sessionyard",
        urls_namespace="api",
        docs_url=None,  # that page would load its scripts from a CDN
        docs_decorator=require_safe,
        parser=StrictJsonParser(),
    )
    api.add_decorator(_reject_unknown_parameters, mode="view")
    api.add_exception_handler(ValidationError, _invalid_input)  # type: ignore[arg-type]
    api.add_exception_handler(HttpError, _http_error)  # type: ignore[arg-type]
    for router in routers or _routers_of_every_app():
        api.add_router("", router)
    patterns, app_name, namespace = api.urls
    for pattern in patterns:
        # ninja exempts its views, but a signed-in browser can call them too.
        pattern.callback.csrf_exempt = False  # type: ignore[union-attr]
    return patterns, app_name, namespace


def _routers_of_every_app() -> list[Router]:
    return [
        router
        for app in apps.get_app_configs()
        if app.name != __package__ and module_has_submodule(app.module, "api")
        for router in import_module(f"{app.name}.api").ROUTERS
    ]


def _reject_unknown_parameters(run: Any) -> Callable[..., Any]:
    """An ignored parameter would make the caller believe that it had an effect."""
    operation: Operation = run.__self__
    queries = [model for model in operation.models if issubclass(model, QueryModel)]
    known = [name for model in queries for name in model.__ninja_flatten_map__]

    @wraps(run)
    def checked(request: HttpRequest, **arguments: str) -> Any:
        try:
            reject_unknown("parameter", request.GET, known)
        except ValueError as error:
            raise UserError(str(error)) from None
        return run(request, **arguments)

    return checked


def _invalid_input(request: HttpRequest, error: ValidationError) -> HttpResponse:
    faults: list[InitErrorDetails] = []
    for fault in error.errors:
        # ninja puts the source before a field's name and, in a body, the view's argument too.
        source, *place = fault["loc"]
        if source == "body":
            place = place[1:] or (["A JSON body"] if fault["type"] == "missing" else [])
        kind = PydanticCustomError(fault["type"], "{message}", {"message": fault["msg"]})
        faults.append({"type": kind, "loc": tuple(place), "input": None})
    described = describe_validation_error(pydantic.ValidationError.from_exception_data("", faults))
    return failure(request, 400, described)


def _http_error(request: HttpRequest, error: HttpError) -> HttpResponse:
    is_bad_json = isinstance(error.__cause__, ValueError)
    message = f"Invalid JSON: {error.__cause__}" if is_bad_json else str(error)
    return failure(request, error.status_code, message)
