import pytest

from sessions_app.core.errors import TooLarge, UserError
from sessions_app.ralph.lists import MAX_LIST_BYTES, list_at
from sessions_app.ralph.runs import run_starts
from tests.support.ralph import iteration, write_list
from tests.support.stores import FIXTURES


@pytest.mark.parametrize(("project", "starts"), [("ralph-shop", [0, 1, 3]), ("ralph-spec", [0, 1])])
def test_a_run_starts_where_the_count_does_not_rise(project, starts):
    iterations = list_at(FIXTURES / "samples/projects" / project).read()
    assert run_starts(iterations) == starts
    assert (iterations[0].agent, iterations[-1].agent) == ("opencode", "claude-code")


def test_a_list_saved_on_windows_reads_like_a_clean_one(tmp_path):
    path = write_list(tmp_path, iteration(1), iteration(2))
    clean = list_at(path).read()
    path.write_bytes(b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert list_at(path).read() == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "Invalid JSON"),
        (b'{"sessions": [\n{,}]}', "line 2"),
        (b"[" * 100_000, "recursion limit"),
        (b'{"entries": []}', "sessions: Field required"),
        (b'{"sessions": [{"iteration": "one", "sessionId": "a"}]}', "entry 1: iteration"),
        ('{"sessions": []}'.encode("utf-16"), "utf-8"),
    ],
    ids=range(6),
)
def test_a_damaged_list_is_refused_with_its_place_and_the_cause(tmp_path, content, cause):
    path = write_list(tmp_path)
    path.write_bytes(content)
    with pytest.raises(UserError) as refusal:
        list_at(path).read()
    assert str(path) in str(refusal.value) and cause in str(refusal.value)


def test_a_list_past_the_limit_is_refused(tmp_path):
    path = write_list(tmp_path)
    with path.open("ab") as file:
        file.truncate(MAX_LIST_BYTES + 1)
    with pytest.raises(TooLarge):
        list_at(path).read()
