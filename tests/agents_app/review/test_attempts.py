def start(driver, **fields):
    body = {"cwd": str(driver.project), "prompt": "WRITE a.txt a", "permissions": "allow"}
    return driver.server.http.post("/api/attempts", json=body | fields)


def test_each_agent_gets_a_worktree_of_its_own(scripted, repository):
    scripted.serve()

    sessions = start(scripted, agents=["scripted", "minimal"]).json()["sessions"]

    assert [each["agent"] for each in sessions] == ["scripted", "minimal"]
    assert len({each["cwd"] for each in sessions}) == 2
    assert len({each["attempt_group"] for each in sessions}) == 1


def test_bad_attempts_start_nothing(scripted, repository):
    scripted.serve()

    assert start(scripted, agents=[]).status_code == 400
    assert "nobody" in start(scripted, agents=["scripted", "nobody"]).json()["error"]
    assert start(scripted, agents=["scripted"], worktree=False).status_code == 400
    assert start(scripted, agents=["scripted"], cwd=str(scripted.yard.bin)).status_code == 409
    assert scripted.server.sessions() == []
