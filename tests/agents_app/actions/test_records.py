"""The bundle and the record that are saved for a driven session."""

import json

from sessions_app.core import marks
from tests.support.scripted import delegate
from tests.support.yard import until


def test_an_ended_session_has_a_bundle_and_a_record_that_overwrites_no_other_file(driver):
    driver.configure('[records]\nsession_prefix = "root_"')
    task = driver.start("ASK go")
    taken = driver.yard.own / "records" / f"root_{task}.json"
    taken.parent.mkdir(exist_ok=True)
    taken.write_text("someone else's")
    driver.choose(task, "reject_once")
    driver.wait(task, "completed")
    driver.act(task, "messages", text="SAY again")

    record = taken.with_stem(f"{taken.stem}_1")
    until(lambda: record.exists() and '"text":"again"' in record.read_text())
    assert json.loads(record.read_text())["status"] == "completed"
    assert sorted(taken.parent.glob(f"*{task}*")) == [taken, record]
    assert taken.read_text() == "someone else's"
    until((driver.yard.own.parent / "sessions" / task / "RECEIPT.json").exists)

    driver.delete(task)
    assert list(taken.parent.glob(f"*{task}*")) == [taken]


def test_a_command_that_finishes_a_deletion_removes_the_record_too(scripted):
    task = scripted.start("SAY hi")
    record = scripted.yard.own / "records" / f"session_{task}.json"
    until(record.exists)
    scripted.server.stop()
    with marks.editing() as edited:  # as a crash in mid-deletion leaves it
        edited.deleted.add(task)

    scripted.yard.run("index")

    assert not record.exists()


def test_a_childs_record_is_updated_and_deleted_independently_of_its_parents(driver):
    root = driver.start(delegate("SAY plum"))
    child = driver.wait(root, "completed")["children"][0]
    root_record, child_record = (
        driver.yard.own / "records" / name
        for name in (f"session_{root}.json", f"subagent_session_{child}.json")
    )

    driver.act(child, "resume", text="RECALL")

    until(lambda: child_record.exists() and "RECALLED: SAY plum" in child_record.read_text())
    assert json.loads(child_record.read_text()).keys() == json.loads(root_record.read_text()).keys()
    assert driver.session(root)["status"] == "completed"
    driver.delete(child)
    assert (root_record.exists(), child_record.exists()) == (True, False)
    assert driver.session(root)["children"] == []
