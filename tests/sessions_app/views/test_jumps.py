import pytest

from sessions_app import transcript
from sessions_app.queries import find_session


@pytest.mark.parametrize("back", [False, True])
def test_errors_are_visited_across_subagents_in_reading_order(past, indexed, client, back):
    root = past().prompt("Go").bash("first", exit_code=1)
    child = root.subagent("Look").bash("second", exit_code=1)
    child.subagent("Deeper").bash("third", exit_code=1)
    child.bash("fourth", exit_code=1)
    root.hand_back(child, "Done").bash("fifth", exit_code=1)
    indexed()

    session, seq, visited = find_session(root.id), "", []
    while True:
        query = {"kind": "error", "seq": seq, "back": back}
        found = client.get(f"/sessions/{session.id}/seek/", query).json()
        if (seq := found["seq"]) is None:
            break
        session = find_session(found["url"].split("/")[2]) if "url" in found else session
        [loaded] = transcript.load(transcript.rows(session).filter(seq=seq))
        visited.append(loaded.entry.tool.subject)

    assert visited == ["first", "second", "third", "fourth", "fifth"][:: -1 if back else 1]
