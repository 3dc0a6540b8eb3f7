"""Which sessions are open in a process that Sessionyard does not drive, and who started them."""

import math
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import structs

from sessions_app.core import clock, processes
from sessions_app.core.agent_programs import PROGRAMS
from sessions_app.core.running_agents import ProcessTable, RunningAgent, nearest_agent
from sessions_app.core.status import Status
from sessions_app.indexing.scan.discovery import StoreCatalog
from sessions_app.indexing.scan.process_guesses import guess_owners
from sessions_app.indexing.write.database import json_array
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.models import Session
from sessions_app.readers import registry
from sessions_app.readers.base import OwningProcess, session_id

Owners = dict[str, OwningProcess]  # by store_id


class ProcessMonitor:
    """The evidence, strongest first: a hook's or a daemon's report, a pid file or lock, a guess."""

    def __init__(
        self, updater: SessionUpdater, catalog: StoreCatalog, reported: Mapping[str, OwningProcess]
    ) -> None:
        self._updater, self._catalog, self._reported = updater, catalog, reported
        self._table = ProcessTable()
        self._left_at: dict[str, float] = {}  # when a session's process was seen to have exited
        # An agent that is not on PATH may run where its processes cannot be seen, in a container.
        updater.agents_with_visible_processes.update(
            program.agent for program in PROGRAMS if shutil.which(program.command)
        )

    def refresh(self, live: bool) -> None:
        """Recompute each session whose process has started, exited or changed."""
        updater = self._updater
        found = self._recorded_owners()
        for store_id, report in dict(self._reported).items():
            if processes.is_same_start(processes.start_time(report.pid), report.started):
                stated = found[store_id].activity if store_id in found else None
                found[store_id] = structs.replace(report, activity=report.activity or stated)
        before = updater.processes
        exited = {
            store_id
            for store_id, process in before.items()
            if process.alive and processes.has_exited(process.pid)
        }
        self._left_at |= dict.fromkeys(exited, clock.now())
        found.update(self._guessed_owners(found))
        for store_id, process in before.items():
            # The process is known to have left, so an unfinished turn ends without a timeout.
            if not process.guessed or store_id in exited:
                found.setdefault(store_id, _exited(process) if process.alive else process)
        updater.processes = found
        changed_ids = [each for each in before | found if before.get(each) != found.get(each)]
        for store_id in changed_ids:
            if store_id in found and found[store_id].alive:
                self._record_shell_parent(store_id, found)
        if changed_ids:
            updater.recompute_where(
                "store_id IN (SELECT value FROM json_each(?))", json_array(changed_ids), live=live
            )

    def _recorded_owners(self) -> Owners:
        found: Owners = {}
        for store in self._catalog.stores:
            if store.label:
                continue  # its pids are another machine's
            reader = registry.reader(store.reader)
            try:
                if reader.reports_processes(store.root):
                    self._updater.agents_with_visible_processes.add(store.reader)
                recorded = list(reader.owning_processes(store.root))
            except Exception as error:
                self._catalog.report_failure(store, f"{store.root} (running processes)", error)
                continue
            for process in recorded:
                store_id = session_id(store.reader, process.key)
                if process.alive and not _is_driven(process.pid):
                    found[store_id] = process
                elif not process.alive:
                    found.setdefault(store_id, process)
        return found

    def _guessed_owners(self, known: Owners) -> Owners:
        alive = {store_id: owner for store_id, owner in known.items() if owner.alive}
        accounted_for = {_outermost_pid(owner.pid) for owner in alive.values()}
        agents = [
            agent
            for agent in self._table.agents()
            if (agent.runs_one_turn or not agent.program.records_processes)
            and agent.process.pid not in accounted_for
            and not _is_driven(agent.process.pid)
            and self._writes_our_store(agent)
        ]
        left_at = self._left_at | dict.fromkeys(alive, math.inf)
        return dict(guess_owners(self._updater.database, agents, left_at))

    def _writes_our_store(self, agent: RunningAgent) -> bool:
        name = agent.program.agent
        ours = {each.root for each in self._catalog.stores if each.reader == name}
        if not ours:
            return False  # without loading its reader
        with suppress(psutil.Error, KeyError):
            environment = agent.process.environ()
            roots = registry.reader(name).roots(Path(environment["HOME"]), environment)
            return not ours.isdisjoint(roots)
        return False

    def _record_shell_parent(self, store_id: str, owners: Owners) -> None:
        """If this is a new one-turn run under another agent, record that agent's session.

        A process inherits the variables of all its ancestors, so the nearest agent is found among
        the processes first. Its variable then says which of its sessions it was.
        """
        owner, parents = owners[store_id], self._updater.shell_parents
        if store_id in parents.by_child or (owner.guessed and not owner.exclusive):
            return
        with suppress(psutil.Error, OSError):
            child = RunningAgent.of(psutil.Process(owner.pid))
            child = child.outermost() if child and child.runs_one_turn else None
            if not (child and (above := nearest_agent(child.process))):
                return
            program, pids = above[0].program, above[1]
            key = child.process.environ().get(program.session_variable)
            parent = session_id(program.agent, key) if key else self._session_in(pids, owners)
            if parent and parent != store_id:
                parents.add(store_id, parent, int(child.process.create_time() * 1000))

    def _session_in(self, pids: list[int], owners: Owners) -> str:
        """The one session that runs in these processes; empty if there is none, or several."""
        found = {
            store_id
            for store_id, owner in owners.items()
            if owner.alive and owner.exclusive and owner.pid in pids
        }
        driven = self._updater.database.find(
            Session, "status = ? AND driven IS NOT NULL", Status.ACTIVE
        )
        found |= {each.store_id for each in driven if (each.driven or {}).get("pid") in pids}
        return found.pop() if len(found) == 1 else ""


def _exited(process: OwningProcess) -> OwningProcess:
    evidence = f"process {process.pid} left it"
    return OwningProcess(
        key=process.key, pid=process.pid, started=0, evidence=evidence, alive=False
    )


def _outermost_pid(pid: int) -> int:
    with suppress(psutil.Error):
        if agent := RunningAgent.of(psutil.Process(pid)):
            return agent.outermost().process.pid
    return pid


def _is_driven(pid: int) -> bool:
    """Whether it runs under this server, other than as a one-turn run in an agent's shell."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if any(parent.pid == os.getpid() for parent in process.parents()):
            agent = RunningAgent.of(process)
            return not (agent and agent.runs_one_turn)
    return False
