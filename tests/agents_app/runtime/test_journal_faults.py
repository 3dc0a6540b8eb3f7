import json
import random
import resource
import shlex
import signal

import psutil

from tests.support.scripted import COMMAND
from tests.support.yard import until


def journal_of(driver, session_id):
    return driver.yard.own / "journal" / f"{session_id}.jsonl"


def test_journals_cut_at_random_bytes_keep_all_before_the_cut_and_resume(scripted):
    rng = random.Random(7)
    tasks = [scripted.start("SAY one\nRUN true\nSLOW 2") for _ in range(6)]
    for task in tasks:
        scripted.wait(task, "completed")
    scripted.server.stop(signal.SIGKILL)
    replied = {}
    for task in tasks:
        whole = journal_of(scripted, task).read_bytes()
        cut = rng.randrange(whole.index(b'{"type":"attached"'), len(whole) - 2)
        journal_of(scripted, task).write_bytes(whole[:cut])
        unsent = b'"position":0}' not in whole[:cut]
        replied[task] = unsent or b'"text":"one","subagent":""}' in whole[:cut]

    scripted.serve()

    for task in tasks:
        assert scripted.session(task)["reason"] == "interrupted"
        scripted.act(task, "resume", text="SAY again")
    for task in tasks:
        scripted.wait(task, "completed")
        assert scripted.texts(task, "prompt") == ["SAY one\nRUN true\nSLOW 2", "SAY again"]
        assert scripted.texts(task).count("one") == replied[task]
        assert scripted.texts(task)[-1] == "again"


def test_a_journal_that_cannot_grow_refuses_messages_and_loses_nothing(scripted):
    task = scripted.start("SAY " + "long " * 200_000 + "\nASK go\nSLOW 2")
    scripted.request(task)
    journal = journal_of(scripted, task)
    server = psutil.Process(scripted.server.process.pid)
    unlimited = server.rlimit(resource.RLIMIT_FSIZE)
    server.rlimit(resource.RLIMIT_FSIZE, (journal.stat().st_size + 20, unlimited[1]))

    assert str(journal) in scripted.act(task, "messages", 507, text="SAY refused")["error"]
    request = scripted.request(task)
    scripted.server.http.post(
        f"/api/sessions/{task}/permissions/{request['id']}", json={"option_id": "decline"}
    )
    until(lambda: not scripted.processes())
    server.rlimit(resource.RLIMIT_FSIZE, unlimited)

    scripted.wait(task, "completed")
    assert scripted.texts(task)[-1].endswith("ANSWER declinechunk0 chunk1 ")
    assert len(scripted.texts(task, "prompt")) == 1


def test_a_journal_of_a_newer_version_is_left_untouched(scripted):
    journal = journal_of(scripted, "future")
    journal.parent.mkdir(parents=True)
    content = json.dumps({"type": "opened", "version": 99, "id": "future"}) + "\n"
    journal.write_text(content)

    scripted.wait(scripted.start("SAY hi", kind="chat"), "idle")

    assert journal.read_text() == content
    until(lambda: "format version 99" in scripted.server.http.get("/sources/").text)


def test_the_journal_keeps_the_transcript_if_the_agents_store_never_appears(driver):
    stand_in = driver.yard.bin / "qwen"
    stand_in.write_text(f"#!/bin/sh\necho a banner\nexec {shlex.join(COMMAND)}\n")
    stand_in.chmod(0o755)

    task = driver.start("SAY one\nRUN echo two\nSAY three", agent="qwen-code")
    driver.wait(task, "completed")
    stand_in.unlink()

    texts = [message["text"] for message in driver.server.messages(task)][1:]
    assert texts == ["one", "shell echo two", "two\n", "three"]


def test_a_typo_saved_in_the_config_ends_no_running_session(driver):
    chat = driver.start("ASK go", kind="chat")
    driver.request(chat)
    driver.configure("[limits]\nworking_sesions = 1")

    driver.choose(chat, "reject_once")

    driver.wait(chat, "idle")
    refused = driver.post("", 400, agent="scripted", cwd=str(driver.project), prompt="SAY hi")
    assert "working_sessions" in refused["error"]
    driver.configure("")
