"""Fill a server from simulated machines, and time its pages while they keep working."""

import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks.store.text import Faker, zipf_table
from benchmarks.team.cluster import Cluster, Member
from benchmarks.team.simulated import SimulatedMachine, session
from sessions_app.core import clock
from sessions_app.core.entries import Entry, Kind, Tool
from team_app.protocol import Ping, SessionUpdate

CALLS_PER_SESSION = 4
LONG_SESSION_CALLS = 300
APPEND_SECONDS = 5  # between the entries of each machine's working session
_MACHINES_PER_MEMBER = 2
_BATCH = 100
_PROJECTS = [f"project-{number}" for number in range(20)]
_SHARED = _PROJECTS[::2]
_WORKING = {"status": "active", "activity": "working"}


class Load:
    def __init__(self, cluster: Cluster, machines: int) -> None:
        self._rng = random.Random(1)
        fake = Faker("team", zipf_table(self._rng))
        self._texts = [fake.prose(4) for _ in range(2000)]
        members = [cluster.member("member") for _ in range(-(-machines // _MACHINES_PER_MEMBER))]
        self.machines = [
            SimulatedMachine(members[number // _MACHINES_PER_MEMBER], _SHARED, web=number % 2)
            for number in range(machines)
        ]
        self.viewer: Member = members[-1]
        self.visible: list[str] = []
        self.rare_words: list[str] = []

    def _session(self, calls: int, project: str, word: str = "", **header: object) -> SessionUpdate:
        def text() -> str:
            return self._rng.choice(self._texts)

        entries: list[Entry | str] = [text()]
        for _ in range(calls):
            command = text()[:60]
            entries.append(Entry(Kind.CALL, tool=Tool("Bash", "command", command)))
            entries.append(Entry(Kind.RESULT, f"{text()} {word}"))
        return session(*entries, Entry(Kind.REPLY, text()), project=project, **header)

    def fill(self, sessions: int) -> None:
        def upload(machine: SimulatedMachine) -> None:
            machine.greet()
            left = sessions // len(self.machines)
            while left:
                batch = [self._old_session() for _ in range(min(left, _BATCH))]
                machine.send(*batch, is_live=False)
                left -= len(batch)
            machine.socket.close()

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(upload, self.machines))

    def _old_session(self) -> SessionUpdate:
        project = self._rng.choice(_PROJECTS)
        word = f"zq{self._rng.getrandbits(48):x}"
        age = self._rng.randrange(90 * 86_400_000)
        update = self._session(CALLS_PER_SESSION, project, word, updated_at=clock.now() - age)
        if project in _SHARED:
            self.visible.append(update.id)
            self.rare_words.append(word)
        return update

    @contextmanager
    def working(self) -> Iterator[None]:
        """Every machine is connected. All but the first append to a session of their own."""
        stop = threading.Event()

        def work(machine: SimulatedMachine) -> None:
            project = self._rng.choice(_PROJECTS)
            session_id, seq = machine.send(session("Work", project=project, **_WORKING)), 1
            while not stop.wait(self._rng.uniform(0, 2 * APPEND_SECONDS)):
                reply = Entry(Kind.REPLY, self._rng.choice(self._texts))
                more = session(reply, id=session_id, first_seq=seq, project=project, **_WORKING)
                machine.send(more)
                seq += 1

        for machine in self.machines:
            machine.greet()
        with ThreadPoolExecutor(len(self.machines)) as threads:
            workers = [threads.submit(work, machine) for machine in self.machines[1:]]
            try:
                yield
            finally:
                stop.set()
        for worker in workers:
            worker.result()
        for machine in self.machines:
            machine.socket.close()

    def long_session(self) -> str:
        return self.machines[0].send(self._session(LONG_SESSION_CALLS, _SHARED[0]))

    def timed(self, paths: list[str], expected: str) -> list[float]:
        """Milliseconds for each page."""
        times = []
        for path in paths:
            self.machines[0].request(Ping())
            start = time.monotonic()
            page = self.viewer.http.get(path).raise_for_status().text
            times.append((time.monotonic() - start) * 1000)
            assert expected in page, path
        return times
