"""What every command that uses the home does first."""

import os

import django
from django.conf import settings

from agents_app.config import AgentsSection
from sessions_app.core import config, paths

CONFIG_SECTIONS = (config.ReadingConfig, config.SearchConfig, config.AccessConfig, AgentsSection)


def start_django() -> None:
    config.check(*CONFIG_SECTIONS)
    paths.prepare()
    if not settings.configured:
        # Agents inherit this process's environment, and may work on Django projects of their own:
        # so the variable is not left set, and neither is the TZ that Django exports.
        before = dict(os.environ)
        os.environ["DJANGO_SETTINGS_MODULE"] = "sessionyard.settings"
        django.setup()
        os.environ.clear()
        os.environ.update(before)
    else:
        django.setup()
