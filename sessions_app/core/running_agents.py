"""Find agents in the process table, and the agent that a process was started by."""

import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from sessions_app.core.agent_programs import AgentProgram, recognize

_EXEC_SECONDS = 3  # a process this young may still replace itself with another program


@dataclass(frozen=True)
class RunningAgent:
    program: AgentProgram
    process: psutil.Process
    arguments: list[str]

    @classmethod
    def of(cls, process: psutil.Process) -> "RunningAgent | None":
        with suppress(psutil.Error):
            if found := recognize(process.cmdline()):
                return cls(found[0], process, found[1])
        return None

    @property
    def is_service(self) -> bool:
        return not set(self.arguments).isdisjoint(self.program.service_arguments)

    @property
    def runs_one_turn(self) -> bool:
        given = {argument.partition("=")[0] for argument in self.arguments}
        return not self.is_service and not given.isdisjoint(self.program.one_turn_arguments)

    def outermost(self) -> "RunningAgent":
        """Most agents are a launcher that starts the real program with the same arguments."""
        with suppress(psutil.Error):
            outer = (parent := self.process.parent()) and RunningAgent.of(parent)
            if outer and (outer.program, outer.arguments) == (self.program, self.arguments):
                return outer.outermost()
        return self


def nearest_agent(process: psutil.Process) -> tuple[RunningAgent, list[int]] | None:
    """The agent under which a process runs, and the pids that its session may be known by.

    These are the agent's own processes, and whatever started it, such as an ACP adapter, up to
    the next agent.
    """
    with suppress(psutil.Error):
        ancestors = process.parents()
        agents = [
            (n, agent) for n, each in enumerate(ancestors) if (agent := RunningAgent.of(each))
        ]
        if agents:
            first, nearest = agents[0]
            last = ancestors.index(nearest.outermost().process)
            next_agent = next((n for n, _ in agents if n > last), len(ancestors))
            return nearest, [each.pid for each in ancestors[first:next_agent]]
    return None


class ProcessTable:
    """Lists the running agents. Only processes that are new since the last call are inspected."""

    def __init__(self) -> None:
        self._settled: set[int] = set()
        self._agents: dict[int, RunningAgent] = {}

    def agents(self) -> list[RunningAgent]:
        """Each agent once, by its outermost process, the oldest first."""
        pids, now = set(psutil.pids()), time.time()
        self._settled &= pids
        for pid in pids - self._settled:
            self._agents.pop(pid, None)
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if now - process.create_time() > _EXEC_SECONDS:
                    self._settled.add(pid)
                if (agent := RunningAgent.of(process)) and agent.outermost() is agent:
                    self._agents[pid] = agent
        self._agents = {
            pid: agent
            for pid, agent in self._agents.items()
            if pid in pids and is_alive(agent.process)
        }
        return sorted(self._agents.values(), key=lambda agent: agent.process.create_time())


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
