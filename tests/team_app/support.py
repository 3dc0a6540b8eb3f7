import json
import re

import httpx
import zstandard

PASSWORD = "a long pass phrase"


def visitor(url, **headers):
    return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)


def submit(client, path, **fields):
    """Open a form and send it, as a browser does."""
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)"', client.get(path).text)[1]
    return client.post(path, data={"csrfmiddlewaretoken": token, **fields})


def share(member, session_id, shared="true"):
    assert member.http.post(f"/sessions/{session_id}/share/", data={"shared": shared}).is_redirect


def updates_until(socket, wanted):
    """What a page's websocket sends, up to the update that holds this text."""
    received = ""
    while wanted not in received:
        received += socket.recv(30)
        if received.endswith("\n"):
            socket.send("ack")
    return received


def events_until(socket, kind, session_id):
    events = [json.loads(socket.recv(30))]
    while (events[-1]["type"], events[-1]["session_id"]) != (kind, session_id):
        events.append(json.loads(socket.recv(30)))
    return events


def stored_text(cluster):
    """All that the database holds, with the entries unpacked."""
    tables = cluster.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [row for (name,) in tables for (row,) in cluster.sql(f"SELECT t::text FROM {name} t")]
    contents = cluster.sql("SELECT content FROM team_entry")
    return "\n".join([*rows, *(zstandard.decompress(each).decode() for (each,) in contents)])
