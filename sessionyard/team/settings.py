"""The team server's settings: a machine's, with PostgreSQL, people and TLS, and without agents."""

import os
from copy import deepcopy
from typing import Any
from urllib.parse import urlsplit

import dj_database_url

from sessions_app.core.errors import UserError
from sessionyard import settings as local
from sessionyard.team import environment

TEAM_URL = environment.public_url()
_HAS_TLS = TEAM_URL.startswith("https:")
_OIDC_ISSUER = os.environ.get("SESSIONYARD_OIDC_ISSUER", "").strip()
TEAM_HAS_OIDC = bool(_OIDC_ISSUER)

SECRET_KEY = environment.secret_key()
ALLOWED_HOSTS = [urlsplit(TEAM_URL).hostname, "127.0.0.1", "localhost", "[::1]"]
ROOT_URLCONF = "sessionyard.team.urls"
USE_I18N, TIME_ZONE = local.USE_I18N, local.TIME_ZONE
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * 2**20

CSRF_COOKIE_NAME, SESSION_COOKIE_NAME = "sessionyard_team_csrf", "sessionyard_team"
CSRF_FAILURE_VIEW = "sessionyard.team.middleware.csrf_failure"
CSRF_TRUSTED_ORIGINS = [TEAM_URL]
CSRF_COOKIE_SECURE = SESSION_COOKIE_SECURE = SECURE_SSL_REDIRECT = _HAS_TLS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _HAS_TLS else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _HAS_TLS
LOGIN_URL, LOGIN_REDIRECT_URL = "sign-in", "now"
_VALIDATION = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATION}.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": f"{_VALIDATION}.CommonPasswordValidator"},
    {"NAME": f"{_VALIDATION}.NumericPasswordValidator"},
]

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "sessions_app",
    "team_app",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "sessionyard.middleware.ErrorResponses",
    "sessionyard.middleware.RequestSettings",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "sessionyard.team.middleware.MembersOnly",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
MESSAGE_STORAGE = local.MESSAGE_STORAGE

# A file under team/instead/ takes the place of the local one of its name.
TEMPLATES: list[dict[str, Any]] = deepcopy(local.TEMPLATES)
TEMPLATES[0]["DIRS"].insert(0, TEMPLATES[0]["DIRS"][0] / "team" / "instead")
TEMPLATES[0]["OPTIONS"]["libraries"] = {"controls": "agents_app.templatetags.controls"}
STATIC_URL = local.STATIC_URL
STATICFILES_DIRS = [local.STATICFILES_DIRS[0] / "team" / "instead", *local.STATICFILES_DIRS]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_ALLOW_ALL_ORIGINS = False

try:
    _DATABASE: dict[str, Any] = dict(
        dj_database_url.parse(environment.required("DATABASE_URL", "postgres", "postgresql"))
    )
except ValueError:
    raise UserError("DATABASE_URL cannot be read. Percent-encode its password.") from None
_DATABASE |= {"CONN_HEALTH_CHECKS": True, "DISABLE_SERVER_SIDE_CURSORS": True}
_DATABASE["OPTIONS"] = {
    "connect_timeout": 5,
    # A web process that is cut off in mid-transaction must not keep the event log locked.
    "options": "-c jit=off -c statement_timeout=60s -c idle_in_transaction_session_timeout=30s",
    **_DATABASE.get("OPTIONS", {}),
    # visibility.py sends two statements at once, which needs binding on this side.
    "server_side_binding": False,
}
DATABASES = {"default": _DATABASE}

CHANNEL_LAYERS = {
    "team": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {
            "hosts": [environment.required("REDIS_URL", "redis", "rediss", "unix")],
            "prefix": f"sessionyard.{_DATABASE['NAME']}.",
        },
    }
}

LOGGING: dict[str, Any] = deepcopy(local.LOGGING)
# These repeat, many times a second, what the server reports once.
LOGGING["loggers"] |= {name: {"level": "CRITICAL"} for name in ("channels_redis", "psycopg.pool")}

if TEAM_HAS_OIDC:
    INSTALLED_APPS += [
        "allauth",
        "allauth.account",
        "allauth.socialaccount",
        "allauth.socialaccount.providers.openid_connect",
    ]
    MIDDLEWARE.append("allauth.account.middleware.AccountMiddleware")
    ACCOUNT_EMAIL_VERIFICATION = "none"
    SOCIALACCOUNT_ADAPTER = "team_app.server.oidc.InvitedOnly"
    SOCIALACCOUNT_LOGIN_ON_GET = True  # the pages' policy lets no form lead to another site
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "OAUTH_PKCE_ENABLED": True,
            "APPS": [
                {
                    "provider_id": "sso",
                    "name": "Single sign-on",
                    "client_id": environment.required("SESSIONYARD_OIDC_CLIENT_ID"),
                    "secret": environment.required("SESSIONYARD_OIDC_CLIENT_SECRET"),
                    "settings": {"server_url": environment.issuer_url(_OIDC_ISSUER)},
                }
            ],
        }
    }
