"""The team server's configuration, which comes from environment variables alone."""

import os
from importlib.util import find_spec
from urllib.parse import urlsplit

from sessions_app.core.errors import UserError
from team_app.addresses import checked_url

DEFAULT_PORT = 7412
_SHORTEST_KEY = 50
_PACKAGES = ("allauth", "channels_redis", "dj_database_url", "psycopg", "psycopg_pool")
_EXAMPLES = {
    "DATABASE_URL": "postgres://sessionyard:PASSWORD@127.0.0.1/sessionyard",
    "REDIS_URL": "redis://127.0.0.1:6379",
    "SESSIONYARD_SECRET_KEY": "the output of `openssl rand -hex 32`",
    "SESSIONYARD_URL": "https://yard.example.com",
    "SESSIONYARD_OIDC_CLIENT_ID": "the id that your identity provider gave",
    "SESSIONYARD_OIDC_CLIENT_SECRET": "the secret that your identity provider gave",
}


def missing_packages() -> list[str]:
    return [name for name in _PACKAGES if not find_spec(name)]


def require_extra() -> None:
    if missing_packages():
        raise UserError("The team server needs its extra: pip install '.[team]' in the checkout.")


def required(name: str, *schemes: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value or (schemes and value.partition("://")[0] not in schemes):
        raise UserError(f"Set {name} for the team server, for example to {_EXAMPLES[name]}.")
    return value


def public_url() -> str:
    return checked_url(required("SESSIONYARD_URL"))


def secret_key() -> str:
    key = required("SESSIONYARD_SECRET_KEY")
    if len(key) < _SHORTEST_KEY and public_url().startswith("https:"):
        example = _EXAMPLES["SESSIONYARD_SECRET_KEY"]
        raise UserError(f"SESSIONYARD_SECRET_KEY needs {_SHORTEST_KEY} characters; use {example}.")
    return key


def issuer_url(issuer: str) -> str:
    parts = urlsplit(issuer)
    checked_url(f"{parts.scheme}://{parts.netloc}")
    return issuer
