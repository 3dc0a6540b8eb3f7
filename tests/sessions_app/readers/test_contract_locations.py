"""Every reader finds its store wherever the agent keeps it, and follows it live."""

import pytest

from tests.support.specimens import ID, SPECIMENS
from tests.support.yard import until

VARIABLES = [(agent, name) for agent in SPECIMENS for name in SPECIMENS[agent].variables]


@pytest.mark.parametrize(("agent", "variable"), VARIABLES)
def test_the_agents_variable_moves_its_store(agent, variable, yard):
    specimen, elsewhere = SPECIMENS[agent], yard.home / "moved to #1 100%?"
    specimen.say(elsewhere / specimen.variables[variable], "Graft the quince")
    yard.env[variable] = str(elsewhere)

    [session] = yard.json("session", "list")

    assert (session["agent"], session["native_id"]) == (agent, ID)


def test_stores_that_appear_and_grow_reach_a_running_server_as_separate_sessions(yard):
    server = yard.serve()

    def agents_with(word):
        hits = server.http.get("/api/search", params={"q": word}).json()["hits"]
        return {server.session(hit["session_id"])["agent"] for hit in hits}

    for word in ("quince", "medlar", "damson"):
        for specimen in SPECIMENS.values():
            specimen.say(yard.home / specimen.folder, f"Graft the {word}")
        until(lambda word=word: agents_with(word) == set(SPECIMENS))

    sessions = server.sessions()
    assert sorted(session["agent"] for session in sessions) == sorted(SPECIMENS)
    assert {session["native_id"] for session in sessions} == {ID}
    for session in sessions:
        texts = [message["text"] for message in server.messages(session["id"])]
        grafted = [text.split()[-1] for text in texts if "Graft" in text]
        assert grafted == ["quince", "medlar", "damson"], session["agent"]
