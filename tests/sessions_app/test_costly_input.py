"""No one input can stall the server or exhaust its memory. Each runs under a cap on both."""

import difflib
import json
import random
import resource

import pytest

from sessions_app.core import records
from sessions_app.core.diffs import changed_line_counts, unified_diff
from tests.support.claude_store import Transcript

CPU_SECONDS, MEMORY_BYTES = 15, 600 * 2**20


@pytest.fixture
def serve(yard):
    """A server that has indexed the yard. The kernel ends it if it passes a cap."""

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))

    def start():
        server = yard.serve(preexec_fn=cap)
        assert server.http.post("/api/index").status_code == 200
        return server

    return start


def page(server, session, part=""):
    response = server.http.get(f"/sessions/{session.id}/{part}")
    assert response.status_code == 200
    return response.text


def test_an_edit_of_many_repetitive_lines_is_counted_and_shown(yard, serve):
    old = [f"row {number % 150}" for number in range(20_000)]
    new = ["changed" if number % 2 else line for number, line in enumerate(old)]
    session = Transcript(yard.home).prompt("Go").edit("/a.csv", "\n".join(old), "\n".join(new))

    assert "<ins>+changed</ins>" in page(serve(), session)


def test_a_record_with_millions_of_values_is_skipped_and_the_rest_is_shown(yard, serve):
    session = Transcript(yard.home).prompt("Go").call("Tool", {"items": "ITEMS"}).reply("Medlar")
    items = b"[" + b"{}," * 10_000_000 + b"{}]"
    session.path.write_bytes(session.path.read_bytes().replace(b'"ITEMS"', items))
    server = serve()

    assert "Medlar" in page(server, session)
    assert "1 skipped line" in server.http.get("/sources/").text


def test_brackets_inside_a_string_do_not_count_as_values():
    record = {"output": '\\"{},' * records.MAX_VALUES}
    assert records.decode(json.dumps(record).encode()) == record


def test_a_long_phrase_is_found_in_repetitive_text(yard, serve):
    session = Transcript(yard.home).prompt("Go")
    for _ in range(3):
        session.bash("yes", "a " * 1_000_000 + "b")

    assert len(serve().search('"' + "a " * 50 + 'b"')) == 3


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ('"' + "a A á " * 330 + 'b"', "repeat a word at most 50 times"),
        ("x" * 2001, "at most 2,000 characters"),
    ],
    ids=["repeats", "length"],
)
def test_a_query_past_a_limit_is_refused(indexed, client, query, reason):
    indexed()
    response = client.get("/api/search", {"q": query})
    assert response.status_code == 400
    assert reason in response.json()["error"]


def test_replies_full_of_unclosed_brackets_are_shown_as_plain_text(yard, serve):
    session = Transcript(yard.home).prompt("Go")
    for number in range(20):
        session.reply(f"{number} " + "![" * 19_000)

    assert page(serve(), session).count('<div class="plain">') == 20


def test_a_record_of_many_blocks_is_shown_and_listed(yard, serve):
    blocks = [{"type": "text", "text": f"Block {number}"} for number in range(50_000)]
    message = {"id": "msg_1", "role": "assistant", "content": blocks}
    session = Transcript(yard.home).prompt("Go").record("assistant", message=message)
    server = serve()

    assert "Block 49999" in page(server, session)
    assert len(server.get(f"/api/sessions/{session.id}/messages", limit=1000)["messages"]) == 1000


def test_a_deeply_nested_tool_input_is_shown_down_to_a_limit(yard, serve):
    session = Transcript(yard.home).prompt("Go")
    for depth in (400, 900, 940, 960, 980, 5000):
        session.call("Tool", {"deep": "DEEP", "other": "Medlar"})
        deep = b'{"a":[' * (depth // 2) + b"1" + b"]}" * (depth // 2)
        session.path.write_bytes(session.path.read_bytes().replace(b'"DEEP"', deep))
    server = serve()

    assert page(server, session).count(records.TOO_DEEP) == 6
    assert len(server.messages(session.id)) == len(server.search("medlar in:commands")) + 4
    assert server.http.get(f"/api/sessions/{session.id}/bundle.zip").content.startswith(b"PK")


def test_a_diff_turns_the_old_lines_into_the_new():
    chance = random.Random(3)
    for _ in range(300):
        old, new = (chance.choices("aaaaaaabc", k=chance.randrange(40)) for _ in range(2))
        result, position = [], 0
        for line in unified_diff(old, new):
            if line.startswith("@@"):
                start, _, length = line.split()[1][1:].partition(",")
                start = int(start) - (length != "0")
                result, position = result + old[position:start], start
                continue
            if line[0] != "+":
                assert old[position] == line[1:]
                position += 1
            if line[0] != "-":
                result.append(line[1:])
        assert result + old[position:] == new


def test_changed_lines_are_counted_as_the_diff_shows_them():
    chance, long = random.Random(4), [str(number) for number in range(30_000)]
    pairs = [[chance.choices("aabc", k=chance.randrange(20)) for _ in range(2)] for _ in range(300)]
    for old, new in [*pairs, (long, ["x", "y", *long[1:]])]:
        marks = [line[0] for line in unified_diff(old, new)]
        assert changed_line_counts(old, new) == (marks.count("+"), marks.count("-"))


def test_a_diff_has_the_usual_unified_form():
    old, new = list("abcdefghijklmnop"), list("Xbcdefghijklnopq")
    assert unified_diff(old, new) == list(difflib.unified_diff(old, new, lineterm=""))[2:]


def test_a_small_change_to_a_very_long_text_stays_small():
    old = [str(number) for number in range(50_000)]
    changed = [line for line in unified_diff(old, ["x", *old[1:-1], "y"]) if line[0] in "+-"]
    assert changed == ["-0", "+x", "-49999", "+y"]
