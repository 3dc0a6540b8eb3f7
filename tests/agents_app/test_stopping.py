import shutil
import signal

import pytest

from tests.support.repositories import make_repository
from tests.support.yard import until

LONG_COMMAND = "RUN sleep 600"


def test_cancel_ends_one_session_with_its_command_and_reports_what_exited(driver):
    doomed, spared = driver.start(f"SAY begun\n{LONG_COMMAND}"), driver.start("ASK go")
    driver.act(doomed, "messages", text="SAY held")
    [command] = until(lambda: driver.processes("sleep"))

    cancelled = driver.act(doomed, "cancel")

    assert (cancelled["status"], cancelled["reason"]) == ("aborted", "cancelled")
    assert f"sleep ({command.pid})" in cancelled["evidence"]
    assert driver.processes("sleep") == []
    assert [message["text"] for message in cancelled["queue"]] == ["SAY held"]
    assert driver.act(doomed, "cancel") == cancelled
    driver.choose(spared, "reject_once")
    driver.wait(spared, "completed")

    driver.act(doomed, "resume")
    driver.wait(doomed, "completed")
    assert driver.texts(doomed) == ["begun", "held"]


def test_a_cancelled_reply_is_kept_and_marked_and_a_resume_has_its_context(driver):
    task = driver.start("SLOW 200")
    driver.wait_for_chunk(task)
    driver.act(task, "cancel")

    reply = driver.server.messages(task)[1]
    assert reply["text"].startswith("chunk0 chunk1") and reply["cut"]
    driver.act(task, "resume", text="RECALL")
    driver.wait(task, "completed")
    assert driver.texts(task)[-1] == "RECALLED: SLOW 200"


def test_cancel_withdraws_a_request_and_ends_an_agent_that_does_not_listen(driver):
    asking, deaf = driver.start("RUN true", permissions="ask"), driver.start("SAY hm\nHANG")
    driver.request(asking)
    driver.wait_for_chunk(deaf, "hm")

    assert driver.act(asking, "cancel")["pending_permissions"] == []
    assert driver.act(deaf, "cancel")["reason"] == "cancelled"
    assert driver.processes() == []


def test_pause_holds_the_queue_and_a_bare_resume_asks_the_agent_to_go_on(driver):
    task = driver.start("SLOW 200")
    driver.wait_for_chunk(task)
    driver.act(task, "resume", 409)

    assert driver.act(task, "pause")["status"] == "paused"
    held = driver.act(task, "messages", text="SAY later")
    assert held["status"] == "paused"
    driver.act(task, f"queue/{held['queue'][0]['id']}/withdraw")
    driver.act(task, "resume")

    driver.wait(task, "completed")
    assert "Go on from where you were" in driver.texts(task, "notice")[-1]
    driver.act(task, "pause", 409)
    driver.act(task, "complete", 409)


def test_an_agent_that_cannot_reload_a_session_is_given_a_summary(driver):
    task = driver.start("SAY apple", agent="minimal")
    driver.wait(task, "completed")

    driver.act(task, "messages", text="ECHO")

    driver.wait(task, "completed")
    assert "> SAY apple" in driver.texts(task)[-1]
    assert driver.texts(task, "prompt") == ["SAY apple", "ECHO"]


def test_a_removed_worktree_is_made_again_and_a_removed_directory_is_named(driver):
    repository = make_repository(driver.project / "repository")
    tasks = [driver.start("SAY hi", cwd=str(repository), worktree=each) for each in (True, False)]
    worktree, _ = (driver.wait(task, "completed")["cwd"] for task in tasks)
    shutil.rmtree(worktree)

    driver.act(tasks[0], "resume", text="RUN git rev-parse --show-toplevel")

    driver.wait(tasks[0], "completed")
    assert driver.texts(tasks[0], "result") == [f"{worktree}\n"]
    shutil.rmtree(repository)
    assert str(repository) in driver.act(tasks[1], "resume", 409)["error"]


def test_a_fork_is_a_new_root_with_the_context(driver):
    task = driver.start("SAY apple")
    driver.wait(task, "completed")

    fork = driver.act(task, "fork", text="RECALL")["id"]

    assert driver.wait(fork, "completed")["parent_id"] is None
    assert driver.texts(fork) == ["RECALLED: SAY apple"]
    assert driver.texts(task) == ["apple"]


def test_limits_on_turns_and_time_abort_with_their_reason(driver):
    counted = driver.start("SAY one", interactive=True, max_turns=1)
    timed = driver.start("SLOW 200", max_time_minutes=0.01)
    driver.act(counted, "messages", text="SAY two")

    assert driver.wait(counted, "aborted")["reason"] == "max_turns"
    assert driver.texts(counted) == ["one"]
    assert driver.wait(timed, "aborted")["reason"] == "max_time"


def test_a_faulty_agent_ends_only_its_own_session_and_shows_why(driver):
    driver.configure("""
        [agents.mute]
        command = ["sh", "-c", "echo warming up >&2; sleep 600"]
        [agents.flood]
        command = ["yes"]
        [limits]
        start_seconds = 5
    """)
    sound = driver.start("ASK go")
    faults = {
        driver.start("SAY half\nCRASH"): ("exited with status 3", "scripted crash"),
        driver.start("GARBAGE"): ("something other than ACP", "scripted garbage"),
        driver.start("SAY hi", agent="flood"): ("something other than ACP", "[stdout] y"),
        driver.start("FAIL -32603"): ("scripted failure", ""),
        driver.start("SAY hi", agent="mute"): ("did not answer `initialize`", "warming up"),
    }

    for task, (evidence, stderr) in faults.items():
        session = driver.wait(task, "aborted")
        assert session["reason"] == "error"
        assert evidence in session["evidence"] and stderr in session["stderr"]
        assert driver.texts(task, "error") == [session["evidence"]]
    driver.choose(sound, "reject_once")
    driver.wait(sound, "completed")
    assert driver.processes() == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_the_servers_end_leaves_no_process_and_loses_nothing(scripted, ending):
    running, streaming = scripted.start(LONG_COMMAND), scripted.start("SLOW 200")
    scripted.act(running, "messages", text="RECALL")
    until(lambda: scripted.processes("sleep"))
    scripted.wait_for_chunk(streaming)

    scripted.restart(ending)

    assert {scripted.session(each)["reason"] for each in (running, streaming)} == {"interrupted"}
    assert scripted.texts(streaming)[0].startswith("chunk0 chunk1")
    scripted.act(running, "resume")
    scripted.wait(running, "completed")
    assert scripted.texts(running) == [f"RECALLED: {LONG_COMMAND}"]


def test_statuses_and_transcripts_come_back_without_the_cache(scripted):
    done, paused = scripted.start("SAY one\nRUN echo two"), scripted.start("SLOW 200")
    scripted.wait(done, "completed")
    scripted.wait_for_chunk(paused)
    scripted.act(paused, "pause")
    before = {each: scripted.server.messages(each) for each in (done, paused)}
    scripted.server.stop()
    shutil.rmtree(scripted.yard.own / "cache")

    scripted.serve()

    until(lambda: len(scripted.server.sessions()) == 2)
    assert [scripted.session(each)["status"] for each in before] == ["completed", "paused"]
    assert {each: scripted.server.messages(each) for each in before} == before
