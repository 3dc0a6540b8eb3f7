from tests.support.scripted import receive_until
from tests.support.yard import until

PIXEL = {"media_type": "image/png", "data": "iVBORw0KGgo="}


def test_a_task_streams_its_reply_and_completes_with_events_in_order(driver):
    with driver.server.events() as socket:
        task = driver.start("THINK hm\nSAY one\nRUN echo ran\nSLOW 3")
        events = receive_until(socket, "session_completed", task)

    types = [event["type"] for event in events if event["type"] != "session_updated"]
    assert types[:2] == ["session_started", "user_message_to_session"]
    assert set(types[2:-1]) == {"subagent_message_to_user"}
    assert "".join(event.get("text_chunk", "") for event in events) == "onechunk0 chunk1 chunk2 "
    assert [e["final_text"] for e in events if "final_text" in e] == ["chunk0 chunk1 chunk2 "]
    kinds = [message["kind"] for message in driver.server.messages(task)]
    assert kinds == ["prompt", "thinking", "reply", "call", "result", "reply"]
    session = driver.session(task)
    assert (session["tool_calls"], session["input_tokens"]) == (1, 800)
    assert driver.processes() == []


def test_a_request_a_pause_a_resume_and_a_cancel_are_sent_as_events_in_order(driver):
    with driver.server.events() as socket:
        task = driver.start("RUN true", permissions="ask")
        driver.request(task)
        driver.act(task, "pause")
        driver.act(task, "resume", text="RUN false")
        driver.request(task)
        driver.act(task, "cancel")
        events = receive_until(socket, "session_aborted", task)

    turn = ["user_message_to_session", "permission_requested"]
    assert [event["type"] for event in events if event["type"] != "session_updated"] == [
        *["session_started", *turn, "session_paused"],
        *["session_resumed", *turn, "session_aborted"],
    ]


def test_a_permission_request_waits_for_one_of_the_agents_own_options(driver):
    task = driver.start("WRITE no.txt no\nRUN touch yes.txt", permissions="ask")

    request = driver.request(task)
    assert request["changes"][0]["new"] == "no\n"
    assert driver.session(task)["activity"] == "needs_you"
    refused = driver.act(task, f"permissions/{request['id']}", 400, option_id="perhaps")
    assert "no, yes" in refused["error"]
    driver.choose(task, "reject_once")
    driver.act(task, f"permissions/{request['id']}", 409, option_id="yes")
    assert driver.request(task)["command"] == "touch yes.txt"
    driver.choose(task, "allow_once")

    driver.wait(task, "completed")
    assert [path.name for path in driver.project.iterdir()] == ["yes.txt"]


def test_a_question_reaches_the_user_even_when_all_is_allowed(driver):
    task = driver.start("ASK red,green")

    request = driver.request(task)
    assert list(request["questions"][0]["choices"]) == ["red", "green"]
    driver.act(task, f"permissions/{request['id']}", 400, option_id="accept")
    driver.choose(task, "allow_once", expect=400, answers={"choice": "blue"})
    driver.choose(task, "allow_once", answers={"choice": "green"})

    driver.wait(task, "completed")
    assert driver.texts(task) == ["ANSWER green"]


def test_messages_queue_in_order_and_can_be_withdrawn(driver):
    task = driver.start("ASK go", permissions="ask")
    for word in ("first", "second", "third"):
        queue = driver.act(task, "messages", text=f"SAY {word}")["queue"]

    driver.act(task, f"queue/{queue[-2]['id']}/withdraw")
    driver.act(task, f"queue/{queue[-2]['id']}/withdraw", 404)
    driver.choose(task, "reject_once")

    driver.wait(task, "completed")
    assert driver.texts(task) == ["ANSWER decline", "first", "third"]


def test_images_go_to_an_agent_that_takes_them(driver):
    with_images = driver.start("ECHO", images=[PIXEL])
    without_images = driver.start("ECHO", images=[PIXEL], agent="minimal")

    driver.wait(with_images, "completed")
    driver.wait(without_images, "completed")
    assert driver.texts(with_images) == ["ECHO with 1 images: ECHO"]
    assert driver.server.messages(with_images)[0]["images"] == 1
    assert driver.texts(without_images) == ["ECHO with 0 images: ECHO"]
    assert "takes no images" in driver.texts(without_images, "notice")[0]


def test_chat_and_research_share_one_session_that_gives_up_its_process_when_idle(driver):
    driver.configure("[limits]\nidle_minutes = 0.005")
    chat = driver.start("SAY apple", kind="chat")
    until(lambda: driver.session(chat)["evidence"] == "It has no process")
    assert driver.processes() == []

    assert driver.start("RECALL", kind="research") == chat
    assert driver.start("SAY other", kind="chat", agent="minimal") != chat

    until(lambda: driver.texts(chat) == ["apple", "RECALLED: SAY apple"])
    assert driver.wait(chat, "idle")["status"] == "active"
    assert driver.act(chat, "complete")["status"] == "completed"


def test_bad_requests_are_refused_with_the_reason_and_start_nothing(driver):
    driver.configure('[agents.absent]\ncommand = ["no-such-agent"]')
    good = {"agent": "scripted", "cwd": str(driver.project), "prompt": "SAY hi"}

    for change, status, reason in [
        ({"agent": "nobody"}, 400, "claude-code, opencode"),
        ({"agent": "absent"}, 409, "no-such-agent"),
        ({"agent": "gemini-cli"}, 409, "npm install -g @google/gemini-cli"),
        ({"cwd": "/no/such/place"}, 400, "/no/such/place"),
        ({"cwd": None}, 400, "cwd"),
        ({"prompt": " \n"}, 400, "prompt"),
        ({"prompt": "x" * 2_000_001}, 413, "2,000,000"),
        ({"kind": "errand"}, 400, "kind"),
        ({"max_turns": 0}, 400, "max_turns"),
        ({"subagent_type": "poet"}, 400, "poet"),
        ({"parent_id": "nobody"}, 404, "nobody"),
    ]:
        assert reason in driver.post("", status, **good | change)["error"]

    assert driver.server.sessions() == []
