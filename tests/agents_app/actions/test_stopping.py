from tests.support.yard import until

LONG_COMMAND = "RUN sleep 600"


def test_cancel_ends_one_session_with_its_command_and_reports_what_exited(driver):
    cancelled_task, other_task = driver.start(f"SAY begun\n{LONG_COMMAND}"), driver.start("ASK go")
    driver.act(cancelled_task, "messages", text="SAY held")
    [command] = until(lambda: driver.processes("sleep"))

    cancelled = driver.act(cancelled_task, "cancel")

    assert (cancelled["status"], cancelled["reason"]) == ("aborted", "cancelled")
    assert f"sleep ({command.pid})" in cancelled["evidence"]
    assert driver.processes("sleep") == []
    assert [message["text"] for message in cancelled["queue"]] == ["SAY held"]
    assert driver.act(cancelled_task, "cancel") == cancelled
    driver.choose(other_task, "reject_once")
    driver.wait(other_task, "completed")

    driver.act(cancelled_task, "resume")
    driver.wait(cancelled_task, "completed")
    assert driver.texts(cancelled_task) == ["begun", "held"]


def test_a_cancelled_reply_is_kept_and_marked_and_a_resume_has_its_context(driver):
    task = driver.start("SLOW 200")
    driver.wait_for_chunk(task)
    driver.act(task, "cancel")

    reply = driver.server.messages(task)[1]
    assert reply["text"].startswith("chunk0 chunk1") and reply["cut"]
    driver.act(task, "resume", text="RECALL")
    driver.wait(task, "completed")
    assert driver.texts(task)[-1] == "RECALLED: SLOW 200"


def test_cancel_withdraws_an_open_request(driver):
    task = driver.start("RUN true", permissions="ask")
    driver.request(task)

    assert driver.act(task, "cancel")["pending_permissions"] == []
    assert driver.processes() == []


def test_cancel_ends_an_agent_that_ignores_it(driver):
    task = driver.start("SAY hm\nHANG")
    driver.wait_for_chunk(task, "hm")

    assert driver.act(task, "cancel")["reason"] == "cancelled"
    assert driver.processes() == []


def test_pause_holds_the_queue_and_a_resume_with_no_text_continues_the_turn(driver):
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


def test_max_turns_aborts_before_a_further_turn(driver):
    task = driver.start("SAY one", interactive=True, max_turns=1)
    driver.act(task, "messages", text="SAY two")

    assert driver.wait(task, "aborted")["reason"] == "max_turns"
    assert driver.texts(task) == ["one"]


def test_max_time_minutes_aborts_a_running_turn(driver):
    task = driver.start("SLOW 200", max_time_minutes=0.01)

    assert driver.wait(task, "aborted")["reason"] == "max_time"
