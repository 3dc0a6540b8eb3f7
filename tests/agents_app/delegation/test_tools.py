import shutil

from tests.support.repositories import make_repository
from tests.support.scripted import delegate, receive_until
from tests.support.yard import until


def test_a_childs_final_text_is_the_tool_result_and_pages_follow_the_child(driver):
    with driver.server.events() as socket:
        root = driver.start(delegate("RUN pwd\nSAY plum", agent="minimal"))
        events = receive_until(socket, "session_completed", root)

    child = driver.session(driver.child(root))
    assert driver.texts(root) == ["DONE plum"]
    assert (child["title"], child["depth"], child["status"]) == ("Helper", 1, "completed")
    assert driver.texts(child["id"], "result") == [f"{driver.project}\n"]
    switches = [(e["from_id"], e["to_id"]) for e in events if e["type"] == "session_switched"]
    assert switches == [(root, child["id"]), (child["id"], root)]
    until((driver.yard.own / "records" / f"subagent_session_{child['id']}.json").exists)


def test_each_childs_card_is_at_the_call_that_started_it(driver):
    calls = [delegate("SAY a"), delegate("SAY b", description="Other"), delegate("SAY c")]
    root = driver.start("\n".join(calls), kind="chat")
    driver.wait(root, "idle")
    children = driver.session(root)["children"]

    driver.start("ASK go", parent_id=root, description="Helper")  # the user's has no call

    assert driver.cards(root) == [[child] for child in children]
    assert len(children) == 3


def test_nested_children_finish_with_one_slot_and_no_permission_request(driver):
    driver.configure("[limits]\nwait_seconds = 0.2\nworking_sessions = 1")
    deep = delegate(delegate("SLOW 3"), allow_nested_tasks=True)
    root = driver.start(deep, permissions="ask")

    driver.wait(root, "completed")
    assert driver.texts(root) == ["DONE DONE chunk0 chunk1 chunk2"]
    assert any("wait_for_task" in call for call in driver.texts(root, "call"))
    assert len(driver.texts(root, "prompt")) == 1


def test_an_interactive_child_stays_open_and_its_result_comes_as_a_message(driver):
    root = driver.start(delegate("SAY ready", interactive=True))
    child = driver.child(root)
    driver.wait(child, "idle")
    assert driver.wait(root, "idle")["evidence"] == "Waiting for its subagents"
    assert child in driver.texts(root)[0]

    driver.act(child, "messages", text='CALL complete_task {"result": "forty-two"}\nSAY bye')

    driver.wait(root, "completed")
    assert driver.session(child)["status"] == "completed"
    assert driver.texts(root, "notice")[0].endswith("forty-two")


def test_the_user_can_delegate_from_an_ended_task_and_complete_the_child(driver):
    root = driver.start("SAY done")
    driver.wait(root, "completed")

    child = driver.post("", parent_id=root, prompt="SAY pear", interactive=True)["id"]
    driver.wait(child, "idle")
    driver.act(child, "complete")

    driver.wait(root, "completed")
    assert driver.texts(root, "notice")[0].endswith("pear")


def test_a_failed_or_cancelled_child_gives_its_parent_an_error(driver):
    failing, waiting = driver.start(delegate("CRASH")), driver.start(delegate("SLOW 200"))
    driver.act(driver.child(waiting), "cancel")

    driver.wait(failing, "completed")
    driver.wait(waiting, "completed")
    assert "exited with status 3" in driver.texts(failing)[0]
    assert "ERROR" in driver.texts(waiting)[0] and "was cancelled" in driver.texts(waiting)[0]


def test_a_cancelled_subtree_is_the_same_after_the_index_is_rebuilt(scripted):
    root = scripted.start(delegate(delegate("RUN sleep 600"), allow_nested_tasks=True))
    middle = scripted.child(root)
    tree = [root, middle, scripted.child(middle)]
    until(lambda: scripted.processes("sleep"))
    assert "Waiting for a subagent" in scripted.server.http.get("/").text

    scripted.act(root, "cancel")

    def shape():
        fields = ("parent_id", "depth", "reason", "queue")
        return [[scripted.session(each)[name] for name in fields] for each in tree]

    expected = [
        [None, 0, "cancelled", []],
        [root, 1, "cancelled", []],
        [middle, 2, "cancelled", []],
    ]
    assert shape() == expected
    assert scripted.processes() == []
    scripted.server.stop()
    shutil.rmtree(scripted.yard.own / "cache")
    scripted.serve()
    until(lambda: len(scripted.server.sessions()) == 3)
    assert shape() == expected


def test_context_is_a_quoted_copy_that_stays_out_of_the_title(driver):
    root = driver.start("SAY the sky is green", kind="chat", variables={"ticket": 7})
    driver.wait(root, "idle")

    inheriting = driver.post("", parent_id=root, prompt="ECHO", variables={"colour": "teal"})["id"]
    blank = driver.post("", parent_id=root, prompt="ECHO", inherit_context=False)["id"]

    assert driver.wait(inheriting, "completed")["title"] == "ECHO"
    [context] = driver.texts(inheriting, "context")
    assert all(line.startswith("> ") for line in context.splitlines())
    for fact in ("Agent: the sky is green", "ticket = 7", "colour = teal"):
        assert fact in context
    assert driver.texts(inheriting) == [f"ECHO with 0 images: {context}\n\nECHO"]
    driver.wait(blank, "completed")
    assert driver.texts(blank) == ["ECHO with 0 images: ECHO"]


def test_a_subagent_type_supplies_agent_instructions_and_defaults(driver):
    repository = make_repository(driver.project / "repository")
    driver.configure("""
        [subagent_types.reviewer]
        agent = "minimal"
        instructions = "SAY as told; "
        worktree = true
        interactive = true
        allow_user_interaction = false
    """)
    root = driver.start(delegate("SAY and asked", subagent_type="reviewer"), cwd=str(repository))

    child = driver.wait(driver.child(root), "idle")
    assert child["agent"] == "minimal"
    assert child["cwd"] not in (driver.session(root)["cwd"], str(repository))
    assert driver.texts(child["id"]) == ["as told;and asked"]
    assert "allow_user_interaction" in driver.act(child["id"], "messages", 409, text="hi")["error"]


def test_invalid_delegations_are_refused_with_the_reason(driver):
    driver.configure("[subagent_types.reviewer]\n[limits]\nopen_children = 1")
    calls = [
        delegate("SAY no", agent="nobody"),
        delegate("SAY no", subagent_type="poet"),
        'CALL delegate_task {"description": "No prompt"}',
        delegate("TOOLS"),
        delegate(delegate("SAY no"), allow_nested_tasks=True, max_depth=9),
        delegate("SAY open", interactive=True),
        delegate("SAY no"),
    ]
    root = driver.start("\n".join(calls), max_depth=1)

    driver.wait(root, "idle")
    results = driver.texts(root, "result")
    assert "codex" in results[0] and "reviewer" in results[1] and "prompt" in results[2]
    assert results[3] == "TOOLS: wait_for_task complete_task search_history read_session blame"
    assert "max_depth is 1" in results[4]
    assert "open_children" in results[6]
    assert len(driver.server.sessions()) == 4


def test_a_child_never_has_wider_permissions_than_its_parent(driver):
    root = driver.start("SAY hi", kind="chat", permissions="ask")

    child = driver.start("RUN touch made", parent_id=root, permissions="allow")

    assert driver.request(child)["command"] == "touch made"
    assert not (driver.project / "made").exists()


def test_the_scripted_agent_plays_the_demo_for_a_plain_prompt(driver):
    root = driver.start("Have a look around", permissions="ask")

    child = driver.child(root)

    assert "scripted demo agent" in driver.texts(root)[0]
    assert driver.session(child)["title"] == "Review the layout"
