"""For mypy's Django plugin alone, which has to see the models of a machine and of a server."""

from sessionyard.settings import *  # noqa: F403
from sessionyard.settings import INSTALLED_APPS as _LOCAL_APPS

INSTALLED_APPS = [*_LOCAL_APPS, "django.contrib.auth", "django.contrib.contenttypes", "team_app"]
TEAM_URL = ""
TEAM_HAS_OIDC = False
