import base64
import json
import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from sessions_app import transcript
from sessions_app.core import clock
from sessions_app.models import Session
from sessions_app.queries import find_session, subtree
from sessions_app.render.offline import render_entries, stylesheet
from tests.support.claude_store import Transcript

MARKUP = '<img src=x hx-get="/x" hx-trigger="load">" onfocus="alert(1)'


def words(html):
    return " ".join(unescape(strip_tags(html.replace("><", "> <"))).split())


def long_session(past, turns):
    session = past()
    for turn in range(turns):
        session.prompt(f"Step {turn}.").bash(f"make {turn}", "built").reply("Done")
    return session


def test_a_call_is_a_line_with_its_result_and_only_a_failure_starts_open(past, indexed, page_of):
    session = past().prompt("Fix").read("/home/dev/orchard/src/tree.py", "a\nb\nc")
    session.bash("pytest -q", "1 failed", exit_code=2).edit("/home/dev/orchard/a.py", "old", "new")
    session.call("mcp__db__query", {"sql": "select 1", "limits": {"rows": 5}}).result("one")
    indexed()
    html = page_of(session)
    for line in ("Read src/tree.py 3 lines 1.0s", "Bash pytest -q exit 2", "Edit a.py +1 −1"):
        assert line in words(html)
    assert "<del>-old</del><ins>+new</ins>" in html
    assert "limits:\n  rows: 5" in html
    assert html.count("<details open>") == 1


def test_a_long_output_shows_head_and_tail_and_serves_the_rest(past, indexed, client, page_of):
    session = past().prompt("Log").bash("cat log", "".join(f"row {n};\n" for n in range(50_000)))
    indexed()
    html = page_of(session)
    assert "row 0;" in html and "row 49999;" in html and "row 25000;" not in html
    seen = re.findall(r"row (\d+);", html)
    while more := re.search(r'hx-get="([^"]*/sections/[^"]*)"', html):
        html = client.get(unescape(more[1])).text
        seen += re.findall(r"row (\d+);", html)
    assert sorted(map(int, seen)) == list(range(50_000))


def test_a_hit_opens_at_its_match_deep_in_a_huge_output(past, indexed, client, page_of):
    session = long_session(past, 60)
    session.bash(
        "cat log", "filler\n" * 40_000 + "the \x1b[31mCafé\x1b[0m closed\n" + "filler\n" * 40_000
    )
    for _ in range(60):
        session.prompt("More").reply("Done")
    indexed()
    hit = re.search(r'class="match" href="([^"#]*)', page_of(session, view="find", q="filler cafe"))
    html = client.get(unescape(hit[1])).text
    assert "<mark>Café</mark></span> closed" in html
    assert len(html) < 300_000


@pytest.mark.parametrize("from_end", [False, True])
def test_filling_the_gap_gives_every_entry_once(past, indexed, page_of, from_end):
    session = long_session(past, 80)
    indexed()
    html = page_of(session)
    assert "Step 0." in html and "Step 79." in html and "Step 40." not in html
    while gap := re.search(r'<div class="gap" data-seq="(\d+)" data-stop="(\d+)">.*?</div>', html):
        html = html.replace(
            gap[0], page_of(session, "gap/", start=gap[1], stop=gap[2], from_end=from_end)
        )
    assert re.findall(r"<p>Step (\d+)\.</p>", html) == [str(turn) for turn in range(80)]
    assert html.count('class="entry ') == 3 * 80


def test_a_page_costs_the_same_however_long_the_session(past, indexed, page_of):
    sessions = [long_session(past, 60), long_session(past, 240)]
    indexed()
    costs = []
    for session in sessions:
        with CaptureQueriesContext(connection) as queries:
            costs.append((page_of(session).count('class="entry '), len(queries)))
    assert costs[0] == costs[1]
    assert costs[0][1] <= 13


def test_prompts_and_answers_leave_out_tools_and_thinking(past, indexed, page_of):
    session = past().prompt("Plant").bash("dig", "a hole").reply("Planted", thinking="Hmm, where")
    indexed()
    html = page_of(session, view="talk")
    assert "Planted" in html and "a hole" not in html and "Hmm" not in html


def test_a_subagent_has_a_card_a_breadcrumb_and_a_share_in_the_totals(past, indexed, page_of):
    parent = past().prompt("Harvest")
    child = parent.subagent("Count apples", description="Count").reply(
        "Nine", output_tokens=100_000
    )
    parent.hand_back(child, "Nine apples").reply("Done")
    indexed()
    text = words(page_of(parent))
    assert "Explore Count Completed Claude Code" in text
    assert "Nine apples" in text
    assert "<$0.01 own · $1.50 with 1 subagent" in text
    assert f'href="/sessions/{find_session(parent.id).id}/" data-key="Alt+ArrowLeft"' in page_of(
        child
    )


def test_an_abandoned_branch_and_a_compaction_are_folded(past, indexed, page_of):
    session = past().prompt("Plant").reply("Planted")
    fork = session.last_uuid
    session.prompt("Pears").reply("No pears")
    session.last_uuid = fork
    session.prompt("Plums").reply("Plums it is").compact("We chose plums")
    indexed()
    html = page_of(session)
    fold = re.search(r'id="fold-\d+">(.*?)</details>', html, re.DOTALL)[1]
    assert "No pears" in fold and "Plums" not in fold
    assert "Compacted" in html and "<details open>" not in html


def test_files_changed_lists_the_subagents_edits_too(past, indexed, page_of):
    path = "/home/dev/orchard/tree.py"
    parent = past().prompt("Prune").edit(path, "one", "two")
    parent.subagent("Trim", description="Trim").edit(path, "two", "three").read("/etc/hosts")
    indexed()
    text = words(page_of(parent, view="files"))
    assert "tree.py 2 edits +2 −2" in text and "hosts" not in text
    assert re.findall("<ins>(.*?)</ins>", page_of(parent, "edits/", path=path)) == [
        "+two",
        "+three",
    ]


def test_added_and_removed_lines_both_have_a_thousands_separator(past, indexed, page_of):
    session = past().prompt("Replant").edit("/home/dev/rows.txt", "pear\n" * 1100, "plum\n" * 1200)
    indexed()
    for view in ({}, {"view": "files"}):
        counts = re.findall(r"\+\S+ −\S+", words(page_of(session, **view)))
        assert set(counts) == {"+1,200 −1,100"}


def test_the_timeline_marks_errors_waits_and_compactions(past, indexed, page_of):
    parent = past().prompt("Harvest").bash("pick", "no ladder", exit_code=1)
    parent.call("Bash", {"command": "fetch ladder"})
    parent.clock += 299
    parent.result("ok").compact("So far").subagent("Count").reply("Nine")
    indexed()
    html = page_of(parent, "timeline/")
    assert html.count('id="lane-') == 2
    assert re.search(r'at=1#e1"[^>]*>\s*<rect class="error"', html)
    assert "Waited 5m 0s for a tool" in html and '<rect class="compaction"' in html
    assert "Slowest calls Bash fetch ladder 5m 0s" in words(page_of(parent, "slow-calls/"))


def test_longest_subagent_is_marked_and_time_is_broken_down(past, indexed, page_of):
    parent = past().prompt("Harvest")
    parent.subagent("Quick").reply("One")
    slow = parent.subagent("Count", description="Slow")
    slow.clock += 19
    slow.call("Bash", {"command": "count"}).clock += 299
    slow.result("9").reply("Nine").clock += 59
    slow.prompt("Thanks")
    indexed()
    shares = "Tools and subagents 5m 0s Between turns 1m 0s Model 21s"
    assert shares in words(page_of(slow, "slow-calls/"))
    assert re.search(r"Slow 6m 21s [^A-Z]* longest", words(page_of(parent)))
    assert words(page_of(parent)).count("longest") == 1


def test_a_failed_call_has_one_mark_on_the_timeline(past, indexed, page_of):
    session = past().prompt("Harvest").bash("pick", "no ladder", exit_code=1).reply("It failed")
    indexed()
    assert page_of(session, "timeline/").count('<rect class="error"') == 1


def test_running_sessions_last_until_now(yard, indexed, page_of, monkeypatch):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=50)
    parent = Transcript(yard.home, start=start).prompt("Harvest")
    child = parent.subagent("Count")
    child.clock += 40
    child.call("Bash", {"command": "count"})
    indexed()
    monkeypatch.setattr(clock, "now", lambda: int(start.timestamp() + 51) * 1000)
    html = page_of(parent, "timeline/")
    assert re.findall(r'data-counts-from="\d+">(\w+)<', html) == ["50s", "48s"]
    assert '<rect class="busy" x="2.00%" width="98.00%"' in html
    assert re.search(r'class="branch-figures">\s*<span data-counts-from="\d+">50s', page_of(parent))


def test_a_session_that_has_spent_nothing_shows_no_cost(past, indexed, page_of):
    session = past().prompt("Harvest")
    indexed()
    assert "Estimated from the tokens" not in page_of(session)


def test_images_and_raw_records_are_served_on_demand(past, indexed, client, page_of):
    def image(media_type):
        data = base64.b64encode(b"pixels").decode()
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": media_type, "data": data},
        }

    session = past().prompt(
        [{"type": "text", "text": "See"}, image("image/svg+xml"), image("image/png")]
    )
    indexed()
    [address] = re.findall(r'src="([^"]*/images/[^"]*)"', page_of(session))
    response = client.get(address)
    assert (response["Content-Type"], response.content) == ("image/png", b"pixels")
    assert json.loads(page_of(session, "entries/0/raw/")) == json.loads(session.path.read_text())
    assert client.get(address.replace("/entries/0/", "/entries/7/")).status_code == 404


def test_skipped_lines_are_counted_on_the_page(past, indexed, page_of):
    session = past().prompt("Plant")
    session.path.write_text(session.path.read_text() + "{broken\n")
    session.reply("Done")
    indexed()
    assert "1 damaged line skipped" in page_of(session)


def test_markup_in_any_field_stays_text(past, indexed, client, page_of, elements):
    session = past(cwd=f"/home/{MARKUP}", branch=MARKUP, model=MARKUP).prompt(MARKUP).title(MARKUP)
    session.bash(MARKUP, MARKUP, exit_code=1).edit(f"/{MARKUP}", MARKUP, MARKUP * 2)
    session.call(MARKUP, {MARKUP: MARKUP}).clock += 5
    session.result(MARKUP).reply(MARKUP, thinking=MARKUP)
    session.call("TodoWrite", {"todos": [{"content": MARKUP, "status": MARKUP}]})
    session.subagent(MARKUP, MARKUP, MARKUP).reply(MARKUP)
    indexed()
    pages = [client.get("/").text, client.get("/sessions/", {"branch": MARKUP}).text]
    pages += [page_of(session, view=view, q=MARKUP, at=1) for view in ("", "files", "find")]
    pages += [page_of(session, part) for part in ("timeline/", "slow-calls/", "rename/", "delete/")]
    for html in pages:
        assert "&lt;img src=x" in html
        for _, attributes in elements(html):
            assert "onfocus" not in attributes
            assert attributes.get("hx-get") != "/x" and attributes.get("src") != "x"


def test_the_offline_transcript_is_whole_and_needs_no_server(past, indexed, elements):
    parent = past().prompt("Log").bash("cat log", "".join(f"row {n};\n" for n in range(500)))
    parent.hand_back(parent.subagent("Count").reply("Nine"), "Nine")
    indexed()
    session, child = subtree(find_session(parent.id))
    loaded = list(transcript.stream(session))
    with CaptureQueriesContext(connection) as queries:
        html = "".join(render_entries(session, loaded, [child]))
    assert not queries
    assert len(re.findall(r"row \d+;", html)) == 500
    assert html.count('class="entry ') == 3
    attributes = [pair for _, each in elements(html) for pair in each.items()]
    assert [pair for pair in attributes if pair[0].startswith(("hx-", "href", "src"))] == [
        ("href", f"#s-{child.id}")
    ]
    assert ".entry" in stylesheet() and "url(" not in stylesheet()


def test_history_that_a_fork_copied_is_folded_and_loads_on_demand(past, indexed, page_of):
    original = past(1).prompt("Plant").reply("Planted an oak")
    fork = past(2)
    fork.path.write_text(original.path.read_text().replace(original.id, fork.id))
    fork.last_uuid = original.last_uuid
    fork.prompt("Water it").reply("Watered")
    indexed()
    html = page_of(fork)
    assert "History copied from an earlier session" in html
    assert "Watered" in html and "an oak" not in html
    assert "an oak" in page_of(fork, at=1)


@pytest.mark.parametrize("store", ["recorded", "published"])
def test_every_real_session_opens_in_every_view(yard, shared, indexed, client, store):
    yard.copy_home(shared / "stores" / store / "home")
    indexed()
    sessions = Session.objects.listed()
    assert len(sessions) > 30
    for session in sessions:
        assert 'class="entry ' in client.get(f"/sessions/{session.id}/").text
        for part in ("?view=talk", "?view=files", "timeline/", "slow-calls/"):
            assert client.get(f"/sessions/{session.id}/{part}").status_code == 200


def test_failed_edit_is_not_shown_as_written(past, indexed, page_of):
    session = past().prompt("Plant")
    session.call("Write", {"file_path": "a.txt", "content": "a"}).result("No", failed=True)
    indexed()
    assert "a.txt (not applied)" in page_of(session)


def test_a_summary_of_thinking_shows_its_headings(past, indexed, page_of):
    session = past().prompt("Plant").reply("Done", thinking="**Digging**\n\nA hole first.")
    indexed()
    assert "<strong>Digging</strong>" in page_of(session)
