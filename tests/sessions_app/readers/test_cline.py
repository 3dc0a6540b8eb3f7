"""Cline's tasks and sessions, beyond what the case of that name pins."""

import json

import pytest

from sessions_app.core.entries import Kind
from tests.support import stores

TASK = ".cline/data/tasks/t1/ui_messages.json"


def save(yard, *messages):
    panel = [
        {"ts": 1780477200000 + number, "type": "say", "say": form}
        | {"text": body if isinstance(body, str) else json.dumps(body)}
        for number, (form, body) in enumerate(messages)
    ]
    stores.write_json(yard.home / TASK, panel)


def test_a_task_has_its_edit_and_the_model_of_its_metadata(yard, indexed):
    yard.copy_home(stores.FIXTURES / "cases/cline/home")

    indexed()

    assert stores.edits("1780477200000") == [("pears.txt", "edit", 1, 0)]
    assert stores.session("1780477200000").model == "orchard-1"
    assert stores.ending("1780477300000") == ("aborted", "cancelled")


def test_a_recorded_session_has_its_edits_exit_code_and_error(yard, indexed):
    yard.copy_home(stores.FIXTURES / "cases/cline/home")

    indexed()

    worked, failed = "1798563775552_k1eqd", "1798563778621_q49il"
    assert [edit[1:] for edit in stores.edits(worked)] == [("edit", 1, 1), ("create", 1, 0)]
    assert stores.entries(worked, Kind.RESULT)[2].exit_code == 3
    assert stores.shown(failed) == ["prompt: FAIL 400", "error: scripted failure"]


def test_a_task_that_names_no_directory_has_it_in_the_list_of_tasks(yard, indexed):
    listed = [{"id": "t1", "cwdOnTaskInitialization": "/mill"}]
    stores.write_json(yard.home / ".cline/data/state/taskHistory.json", listed)
    save(yard, ("task", "Grind"))

    indexed()

    assert stores.session("t1").cwd == "/mill"


def test_a_result_replaces_the_output_that_streamed(yard, indexed):
    start = [("task", "Count"), ("command", "wc pears"), ("command_output", "3")]
    save(yard, *start)
    indexed()
    assert stores.shown("t1")[-1] == "result: 3"

    answer = "[execute_command for 'wc pears'] Result:\nCommand executed.\nOutput:\n3 pears"
    save(yard, *start, ("api_req_started", {"request": answer}))
    indexed()

    assert stores.shown("t1") == ["prompt: Count", "call: wc pears", "result: 3 pears"]


@pytest.mark.parametrize(
    ("shown", "edit"),
    [
        ({"content": "<<<<<<< SEARCH\na\n=======\nb\nc\n>>>>>>> REPLACE"}, ("edit", 2, 1)),
        ({"diff": "@@ -1,2 +1,1 @@\n-a\n b"}, ("edit", 0, 1)),
        ({"content": "*** Begin Patch\n*** Update File: p\n@@\n+a\n*** End Patch"}, ("edit", 1, 0)),
        ({"content": "a\nb\n"}, ("create", 2, 0)),
    ],
)
def test_each_form_of_an_edit(yard, indexed, shown, edit):
    request = {"request": "[replace_in_file for 'p'] Result:\nSaved."}
    tool = {"tool": "editedExistingFile", "path": "p", **shown}
    save(yard, ("task", "Edit"), ("tool", tool), ("api_req_started", request))

    indexed()

    assert stores.edits("t1") == [("p", *edit)]
    assert stores.entries("t1", Kind.RESULT)[0].overwrote == (edit[0] == "create")
