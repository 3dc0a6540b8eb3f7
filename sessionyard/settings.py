import secrets
from pathlib import Path

from sessions_app.core import paths

_PACKAGE = Path(__file__).parent
# A wheel carries the templates and styles inside the package; a checkout has them at its top.
_ASSETS = _PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parent

SECRET_KEY = secrets.token_urlsafe()  # nothing signed outlives the process
ALLOWED_HOSTS = ["*"]  # access.gate checks the Host first, against a config that may change
ROOT_URLCONF = "sessionyard.urls"
USE_I18N = False
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 2**20
CSRF_COOKIE_NAME = "sessionyard_csrf"  # cookies ignore ports, and users run other Django apps
CSRF_COOKIE_SAMESITE = "Strict"
CSRF_FAILURE_VIEW = "sessionyard.failures.csrf_failure"

INSTALLED_APPS = [
    "sessionyard",
    "sessions_app",
    "agents_app",
    "django_htmx",
    "django.contrib.staticfiles",
]

MIDDLEWARE = [
    "django_htmx.middleware.HtmxMiddleware",  # first, since the error handlers read request.htmx
    "sessionyard.middleware.ErrorResponses",
    "sessionyard.middleware.RequestSettings",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "OPTIONS": {
            "loaders": [
                (
                    "django.template.loaders.cached.Loader",
                    ["sessions_app.render.template_loader.Loader"],
                )
            ],
            "builtins": ["sessions_app.templatetags.frame"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        # Only the indexer creates and writes it, through a connection of its own.
        "NAME": f"{paths.database().as_uri()}?mode=rw",
        "OPTIONS": {"timeout": 20, "init_command": "PRAGMA query_only=ON"},
    }
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
