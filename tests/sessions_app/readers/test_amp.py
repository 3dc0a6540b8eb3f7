"""Amp's threads, beyond what the case of that name pins."""

from sessions_app.core.entries import Kind
from tests.support import stores


def test_a_write_over_a_file_shows_the_recorded_diff(yard, indexed):
    yard.copy_home(stores.FIXTURES / "cases/amp/home")

    indexed()

    assert stores.edits("T-first") == [("/home/dev/orchard/pears.txt", "edit", 1, 1)]
    assert stores.entries("T-first", Kind.RESULT)[1].exit_code == 2
    assert stores.session("T-first").branch == "main"


def test_a_result_shows_once_its_run_has_ended(yard, indexed):
    def save(**run):
        call = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"cmd": "make"}}
        result = {"type": "tool_result", "toolUseID": "c", "run": run}
        messages = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        stores.write_json(yard.home / ".local/share/amp/threads/T-1.json", {"messages": messages})
        indexed()

    save(status="in-progress", result="half")
    assert stores.shown("T-1") == ["call: make"]

    save(status="error", error={"message": "No such program"})
    assert stores.shown("T-1") == ["call: make", "result: No such program"]
