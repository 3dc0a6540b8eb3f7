import subprocess
import sys

import pytest
from django.urls import get_resolver, reverse

from sessions_app import links
from tests.support.claude_store import Transcript
from tests.support.yard import CHECKOUT

WITHOUT_AGENTS = """
import sys
import django
from sessionyard import settings

settings.INSTALLED_APPS.remove("agents_app")
settings.ALLOWED_HOSTS.append("testserver")
django.setup()
from django.test import Client

for path in sys.argv[1:]:
    response = Client().get(path)
    assert response.status_code == 200, path
    print(response.text)
assert Client().get("/new/").status_code == 404
assert Client().post("/api/sessions").status_code == 405
assert not [name for name in sys.modules if name.startswith("agents_app")]
"""

SEARCH_COMMAND = """
import sys
from sessionyard import cli

try:
    cli.main(["search", "medlar", "--json"])
finally:
    assert not {"ninja", "sessions_app.views"} & set(sys.modules)
"""


def run_python(yard, script, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        env=yard.env | {"DJANGO_SETTINGS_MODULE": "sessionyard.settings"},
        cwd=CHECKOUT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_url_has_a_name():
    patterns = [each for app in get_resolver().url_patterns for each in app.url_patterns]

    assert len(patterns) > 70
    assert [each for each in patterns if not each.name] == []


def test_cached_addresses_match_reverse():
    assert links.session_url("a b{}") == reverse("session", args=["a b{}"])
    assert links.cached_reverse("entry-image", "s1", 0, 2) == reverse(
        "entry-image", args=["s1", 0, 2]
    )


@pytest.mark.slow
def test_pages_render_without_agents_app(yard, indexed):
    indexed()
    first_run = run_python(yard, WITHOUT_AGENTS, "/")
    Transcript(yard.home, id="s1").prompt("Prune the medlar").reply("Done")
    indexed()

    pages = run_python(yard, WITHOUT_AGENTS, "/", "/sessions/", "/sessions/s1/", "/api/sessions")

    assert "No sessions yet" in first_run
    assert "Prune the medlar" in pages
    assert "/new/" not in first_run + pages


@pytest.mark.slow
def test_search_command_loads_no_views(yard):
    Transcript(yard.home).prompt("Prune the medlar")

    assert '"/sessions/' in run_python(yard, SEARCH_COMMAND)
