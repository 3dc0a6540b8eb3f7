"""Every reader's sample, with markup, escapes and a formula in each of its texts."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from itertools import product
from urllib.parse import urljoin, urlsplit

import pytest
from markdown_it import MarkdownIt

from sessions_app.bundles.export.exporter import Export
from sessions_app.models import Session
from sessions_app.readers import registry
from tests.support import bundles, stores
from tests.support.specimens import SPECIMENS

FORMULA = "=planted()"
MARKUP = (
    "\"'><planted planted hx-get='/planted'></script></pre></title><img src=//planted/a.png> "
    "![a](http://planted/a.png) [b](javascript:planted()) \x1b]0;planted\x07\x1b[2J\x9b2J"
)
CASES = [
    *("claude-subagent-layouts", "codex-fork-replay", "gemini-jsonl-replay"),
    *("opencode-db-and-json", "opencode-v2-tables", "samples"),
    *(case for case in stores.CASES if case in registry.AGENTS),
]
PARTS = ("timeline/", "slow-calls/", "?view=find&q=planted")  # which only a script asks for
# These say what a record is or when it was written: with more in them, it would not be read.
STRUCTURE = re.compile(
    r"(event_)?type|role|event|kind|status|say|ask|t|ts|timestamp|.*(Time|At|_at)"
)


def planted(value, name=""):
    if isinstance(value, dict):
        more = {MARKUP: MARKUP} if name in ("input", "args", "params") else {}
        return {key: planted(each, key) for key, each in value.items()} | more
    if isinstance(value, list):
        return [planted(each, name) for each in value]
    if not isinstance(value, str) or STRUCTURE.fullmatch(name):
        return value
    if value.startswith('{"'):
        return json.dumps(planted(json.loads(value), "input"))
    value = value.replace("<user_query>", f"<user_query>{MARKUP}")
    return value + MARKUP if name.lower().endswith("id") else FORMULA + value + MARKUP


def planted_json(text):
    return json.dumps(planted(json.loads(text)))


def plant_in_database(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.create_function("planted", 1, planted_json)
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            columns = {row[1] for row in database.execute(f"PRAGMA table_info({table})")}
            for column in columns & {"title", "directory", "version", "agent"}:
                database.execute(f"UPDATE {table} SET {column} = ?", (FORMULA + MARKUP,))
            if "data" in columns:
                database.execute(f"UPDATE {table} SET data = planted(data)")
            for column, opening in product(
                columns & {"value", "content_json"}, ('"text":"', '"text": "')
            ):
                replaced = f"UPDATE {table} SET {column} = replace({column}, ?1, ?1 || ?2)"
                database.execute(replaced, (opening, json.dumps(MARKUP)[1:-1]))


@pytest.fixture
def sessions(yard, indexed):
    for case in CASES:
        yard.copy_home(stores.store_folder(None, case) / "home")
    specimen = SPECIMENS["qwen-code"]
    specimen.say(yard.home / specimen.folder, "Hello")
    for path in stores.agents_files(yard):
        if path.suffix == ".json":
            path.write_text(planted_json(path.read_text()))
        elif path.suffix == ".jsonl":
            path.write_text("\n".join(map(planted_json, path.read_text().splitlines())) + "\n")
        elif path.suffix == ".txt":
            path.write_text(path.read_text().replace("<user_query>", f"<user_query>{MARKUP}"))
        elif path.suffix in (".db", ".vscdb"):
            plant_in_database(path)
        elif path.suffix == ".md":
            lines = re.compile(r"^(?!# aider chat started).*", re.MULTILINE)
            path.write_text(lines.sub(lambda line: line[0] + MARKUP, path.read_text()))
    indexed()
    found = list(Session.objects.listed())
    assert {each.agent for each in found if "planted" in each.title} == set(registry.AGENTS)
    return found


def links_of(html):
    """The addresses that a page leads to, once none of its elements is found to be planted."""
    links = []

    def check(tag, pairs):
        attributes = dict(pairs)
        assert tag != "planted" and "planted" not in attributes, html
        for name in attributes.keys() & {"href", "src", "action", "hx-get", "hx-post"}:
            address = urlsplit(attributes[name])
            assert not address.path.startswith("/planted") and address.scheme != "javascript"
            assert not (name != "href" and address.netloc)
            if name in ("href", "hx-get") and not address.netloc:
                links.append(attributes[name])

    parser = HTMLParser()
    parser.handle_starttag = check
    parser.feed(html)
    return links


@pytest.mark.slow
def test_hostile_text_is_escaped_on_every_page(sessions, client):
    pending = ["/", "/search/?q=planted", "/files/"]
    pending += [f"/sessions/{each.id}/{part}" for each in sessions for part in PARTS]
    seen = set()
    while pending:
        address = urlsplit(pending.pop())
        # One page of each form, or the filters would multiply without end.
        form = (address.path, frozenset(re.findall(r"view=\w+|\w+=", address.query)[:1]))
        if form in seen or re.match(r"/static/|/api/|/new/.|.*/(raw|preview)/$", address.path):
            continue
        seen.add(form)
        response = client.get(address.geturl())
        assert response.status_code == 200, address
        if response["Content-Type"].startswith("text/html"):
            pending += [urljoin(address.path, link) for link in links_of(response.text)]
    assert {"/usage/", "/projects/", "/sources/"} <= {path for path, _ in seen}


def test_hostile_text_is_escaped_in_exported_and_imported_bundles(sessions, yard, indexed, client):
    out = yard.folder / "out"
    for root in (each for each in sessions if not each.parent_id):
        page = (bundles.export(root, out, "full") / "index.html").read_text()
        assert "planted" in page, (root.agent, root.title)
        assert all(link.startswith("#") for link in links_of(page))
        document = b"".join(Export(root).markdown()).decode()
        for markdown in (document, (out / root.id / "PR_SUMMARY.md").read_text()):
            assert links_of(MarkdownIt("commonmark").enable("table").render(markdown)) == []
    bundles.empty_home(yard)
    bundles.add(out)
    indexed()
    for session in sessions:
        assert links_of(client.get(f"/sessions/{session.id}/").text)


def test_hostile_text_is_escaped_in_the_csv(sessions, client):
    cells = [cell for row in csv.reader(client.get("/usage.csv").text.splitlines()) for cell in row]
    assert any(FORMULA in cell for cell in cells)
    assert [cell for cell in cells if cell.startswith("=") or not cell.isprintable()] == []


def test_hostile_text_is_escaped_in_the_terminal(sessions, yard):
    one_of_each = {session.agent: ("session", "show", session.id) for session in sessions}
    for command in (("session", "list"), ("search", "planted"), ("doctor",), *one_of_each.values()):
        done = yard.run(*command)
        assert done.stdout and not set(done.stdout + done.stderr) & set("\x1b\x07\x9b"), command
