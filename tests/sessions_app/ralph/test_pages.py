import json
import re
from pathlib import Path

import pytest

from sessions_app.ralph.lists import list_at
from tests.support import stores
from tests.support.browser import screenshot, serious_violations
from tests.support.ralph import iteration, worked, write_list

MARKUP = '<img src=x hx-get="/x">'


@pytest.fixture
def loop(yard):
    """A planning run, then a building run: named, guessed, lost, and of an unknown agent."""
    project = yard.folder / "shop"
    planned = worked(yard, project, started=-60, prompt="Update the plan.")
    named, guessed = worked(yard, project), worked(yard, project, started=5)
    path = write_list(
        project,
        iteration(1, planned.id, ended=-59, mode="plan", prompt="Update the plan."),
        iteration(1, named.id, projectMode=True),
        iteration(2, ended=6, printMode=True),
        iteration(3, ended=50, printMode=True),
        iteration(4, "chat-41", ended=55, agent="cursor"),
    )
    return f"/ralph/{list_at(path).id}/", named, guessed


def test_a_run_is_found_through_its_sessions_and_links_to_them(loop, indexed, client):
    url, named, guessed = loop
    indexed()
    assert f'href="{url}2/"' in client.get("/ralph/").text
    assert f'href="{url}"' in client.get("/projects/").text
    page = client.get(f"{url}2/").text
    for session in (named, guessed):
        assert f'href="/sessions/{stores.session(session.id).id}/"' in page
    for words in (
        "build mode",
        "projectMode",
        "printMode",
        "Session not found",
        "cursor not avail",
    ):
        assert words in page
    assert (page.count("guessed match"), page.count("Built it.")) == (1, 2)
    assert client.get(f"{url}3/").status_code == client.get("/ralph/gone/").status_code == 404


def test_a_loop_in_a_subfolder_is_linked_from_its_repository(loop, yard, indexed, client):
    (yard.folder / ".git").mkdir()
    indexed()
    assert f'href="{loop[0]}"' in client.get("/projects/").text


def test_a_session_says_which_iteration_it_is(loop, indexed, client):
    url, named, guessed = loop
    indexed()
    pages = [client.get(f"/sessions/{stores.session(s.id).id}/").text for s in (named, guessed)]
    assert f'Iteration 1 of <a href="{url}2/">' in pages[0] and "guessed match" not in pages[0]
    assert f'Iteration 2 of <a href="{url}2/">' in pages[1] and "guessed match" in pages[1]


def test_damaged_list_is_reported_and_other_pages_still_work(yard, loop, indexed, client):
    url, named, _ = loop
    write_list(yard.folder / "shop").write_text("{")
    indexed()
    for path in ("/ralph/", url, "/sources/"):
        assert "ralph-sessions.json is damaged" in client.get(path).text
    assert client.get(f"{url}inspect.json").status_code == 400
    assert client.get(f"/sessions/{stores.session(named.id).id}/").status_code == 200


def test_markup_in_a_list_stays_text(yard, indexed, client):
    fields = dict.fromkeys(("agent", "mode", "prompt", "project", "startedAt"), MARKUP)
    path = write_list(yard.home, iteration(1, MARKUP, **fields), name="sessions.json")
    yard.write_config(f'[ralph]\nlists = ["{path}"]')
    indexed()
    for url in ("/ralph/", f"/ralph/{list_at(path).id}/1/"):
        page = client.get(url).text
        assert "&lt;img" in page and "<img src=x" not in page


def test_inspect_masks_by_default_and_offers_the_other_levels(yard, indexed, client):
    project, secret = yard.folder / "shop", "Xk7q2Lm9Zr4Tw8"
    first = worked(yard, project).bash("login", f"signed in with {secret}")
    second = worked(yard, project, started=5).bash("cat .env", f"DB_PASSWORD={secret}")
    path = write_list(project, iteration(1, first.id), iteration(2, second.id))
    indexed()
    address = f"/ralph/{list_at(path).id}/1/inspect.json"

    assert "signed in with [REDACTED]" in client.get(address).text
    assert secret not in client.get(address).text
    assert f"signed in with {secret}" in client.get(f"{address}?privacy=full").text
    [entry, _] = client.get(f"{address}?privacy=hashes").json()["entries"]
    assert entry["export"] is None and entry["exportHash"].startswith("sha256:")


def test_a_total_with_unpriced_calls_has_a_plus(yard, indexed, client):
    project = yard.folder / "shop"
    priced, unpriced = worked(yard, project), worked(yard, project, started=5, model="homemade")
    path = write_list(project, iteration(1, priced.id), iteration(2, unpriced.id))
    indexed()

    page = client.get(f"/ralph/{list_at(path).id}/1/").text

    assert re.search(r"\d\+\s*</span>\s*</b>\s*cost, with subagents", page)


@pytest.mark.browser
def test_the_inspect_button_downloads_its_run(yard, loop, visit):
    yard.run("index")
    page = visit(yard.serve(), "/ralph/")
    screenshot(page, "ralph-runs")
    assert serious_violations(page) == []
    page.get_by_role("link", name="Run 2").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Inspect").click()
    screenshot(page, "ralph-run")
    assert serious_violations(page) == []
    assert download.value.suggested_filename == "inspect.json"
    entries = json.loads(Path(download.value.path()).read_text())["entries"]
    assert [bool(entry["export"]) for entry in entries] == [True, True, False, False]
    assert not (yard.folder / "shop/inspect.json").exists()
