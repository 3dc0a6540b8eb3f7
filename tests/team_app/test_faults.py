"""Whatever dies in mid-send, the server ends up with each entry exactly once."""

import random
import select
import shutil
import signal
import socket
import threading
from contextlib import suppress

import httpx
import pytest

from benchmarks.team.simulated import session
from tests.support.claude_store import Transcript
from tests.support.yard import OUTER_ENVIRONMENT, until
from tests.team_app.support import updates_until

pytestmark = pytest.mark.server

SEED = int(OUTER_ENVIRONMENT.get("SESSIONYARD_FAULT_SEED", 1))


class Relay:
    """Carries a machine's connections to a web process, and lets a fault strike between bytes."""

    def __init__(self, ports):
        self._ports, self._listener = ports, socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.sent, self._fault, self.has_struck = 0, None, threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def strike(self, fault, after_bytes, in_answer=False):
        """`fault` raises OSError to cut the connection. In an answer, the server has committed."""
        self.has_struck.clear()
        self._fault = fault, self.sent + after_bytes, in_answer

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                machine, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=[machine], daemon=True).start()

    def _connect(self):
        with suppress(OSError):
            return socket.create_connection(("127.0.0.1", self._ports[0]))
        return socket.create_connection(("127.0.0.1", self._ports[1]))

    def _carry(self, machine):
        with suppress(OSError), machine, self._connect() as web:
            while True:
                for source in select.select([machine, web], [], [])[0]:
                    if not (data := source.recv(4096)):
                        return
                    self.sent += len(data) if source is machine else 0
                    self._strike_if_due(is_answer=source is web)
                    (web if source is machine else machine).sendall(data)

    def _strike_if_due(self, is_answer):
        if self._fault and self.sent >= self._fault[1] and is_answer == self._fault[2]:
            fault, self._fault = self._fault[0], None
            try:
                fault()
            finally:
                self.has_struck.set()


def cut():
    raise ConnectionResetError


def contents(reader):
    figures = ("id", "parent_id", "status", "tool_calls", "input_tokens", "cost_usd")
    sessions = sorted(reader.sessions(), key=lambda each: each["id"])
    listed = [[each[name] for name in figures] for each in sessions]
    total = reader.get("/api/usage")["total"]
    total["cost_usd"] = round(total["cost_usd"] or 0, 9)  # a sum's last digits depend on its order
    return listed, total, [reader.messages(s["id"]) for s in sessions]


@pytest.mark.timeout(240)
def test_nothing_is_lost_or_doubled(cluster, yard, owner, join):
    rng, relay = random.Random(SEED), Relay([web.port for web in cluster.webs])
    web, postgres = cluster.webs[0], cluster.services.postgres
    lasting = Transcript(yard.home).prompt("Prune").reply("Done.")
    join(url=relay.url)
    yard.serve()

    def work():
        """At least 80 kB, even when compressed: a new tree, and more of an old session."""
        root = Transcript(yard.home).prompt("Graft")
        child = root.subagent("Look")
        for transcript in (child, lasting.prompt("More")):
            for _ in range(4):
                words = " ".join(str(rng.randrange(10**6)) for _ in range(5000))
                transcript.bash("count", words)
            transcript.reply("Done.")
        root.hand_back(child, "Done.").reply("Done.")

    def has_caught_up():
        with suppress(AssertionError, httpx.TransportError):  # PostgreSQL may still be starting
            expected = contents(yard.servers[-1])
            return len(expected[0]) == count and contents(owner) == expected

    def restart_web():
        until(has_caught_up, 60)  # through the other web process
        web.start()
        web.wait_until_ready()

    def restart_postgres():
        assert owner.http.get("/health").status_code == 503
        assert yard.servers[-1].search("graft")  # the machine works as before
        postgres.start()

    def restart_machine():
        yard.servers[-1].stop(signal.SIGKILL)
        yard.serve()

    faults = [
        (cut, False, None),
        (cut, True, None),
        (cluster.services.redis.kill, False, cluster.services.redis.start),
        (postgres.kill, False, restart_postgres),
        (lambda: yard.servers[-1].process.kill(), False, restart_machine),
    ]
    rng.shuffle(faults)
    count = 1
    for fault, in_answer, recover in [(web.kill, False, restart_web), *faults]:
        until(has_caught_up, 60)
        relay.strike(fault, rng.randrange(5_000, 70_000), in_answer)
        work()
        count += 2
        assert relay.has_struck.wait(60)
        if recover:
            recover()
    until(has_caught_up, 60)

    # A rebuilt cache sends no entry again, and removes none meanwhile.
    entries = "SELECT e.id FROM team_entry e JOIN team_session s ON s.row = e.session_id"
    entries += " JOIN team_app_machine m ON m.id = s.machine_id WHERE m.owner_id = %s ORDER BY 1"
    before = cluster.sql(entries, owner.id)
    yard.servers[-1].stop()
    shutil.rmtree(yard.own / "cache")
    lasting.prompt("After the rebuild").reply("Done.")
    yard.serve()
    until(lambda: yard.json("team", "status")["waiting"] == 0 and has_caught_up(), 60)
    assert cluster.sql(entries, owner.id)[:-2] == before
    assert [server.log.read_text() for server in yard.servers] == [""] * 3
    relay.close()


def test_pages_stay_live_without_redis_and_use_it_again(cluster, owner, simulated):
    machine = simulated(owner)
    until(lambda: owner.get("/health") == {"database": True, "redis": True})

    with owner.socket("/live/", page="history") as page:
        cluster.services.redis.kill()
        try:
            machine.send(session("While Redis is away"))
            updates_until(page, "While Redis is away")
            until(lambda: owner.get("/health") == {"database": True, "redis": False})
        finally:
            cluster.services.redis.start()

    until(lambda: owner.get("/health")["redis"])
