"""The real agents, run against the scripted model.

install_agents.sh installs the first five. The tests of those from install_further_agents.sh run
only with --further-agents.
"""

import os
import signal
import subprocess
import threading
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tests.support import further_agent_env
from tests.support.agent_env import CONFIGURE, agent_env
from tests.support.model_server import ModelServer
from tests.support.repositories import make_repository
from tests.support.yard import require

AGENTS = tuple(CONFIGURE)
FURTHER_AGENTS = tuple(further_agent_env.CONFIGURE)
INSTALLED = Path(os.environ.get("SESSIONYARD_TEST_AGENTS") or Path(__file__).parents[2] / ".agents")
PROGRAMS = INSTALLED.absolute() / "node_modules" / ".bin"
FURTHER_PROGRAMS = INSTALLED.absolute() / "further" / "bin"
PLAIN_COMMANDS = {  # one turn without ACP; the prompt follows
    "claude-code": ["claude", "-p"],
    "opencode": ["opencode", "run"],
    "codex": ["codex", "exec"],
    "qwen-code": ["qwen", "-p"],
    "gemini-cli": ["gemini", "-p"],
    "copilot-cli": ["copilot", "-p"],
    "kilo": ["kilo", "run"],
    "goose": ["goose", "run", "--text"],
    "mistral-vibe": ["vibe", "-p"],
}


def pytest_addoption(parser):
    parser.addoption("--further-agents", action="store_true", help="test only the further agents")
    parser.addoption("--sample-agents", action="store_true", help="run most tests with one agent")


def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("--further-agents")
    left_out = [item for item in items if bool(_further_agent(item)) != wanted]
    if config.getoption("--sample-agents"):
        left_out += _outside_the_sample([item for item in items if item not in left_out])
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def _outside_the_sample(items):
    """Each test keeps one of its agents, and they take turns. `every_agent` keeps them all."""
    by_test = defaultdict(list)
    for item in items:
        if _agent(item) and not item.get_closest_marker("every_agent"):
            by_test[item.function].append(item)
    uses, left_out = Counter(), []
    for cases in by_test.values():
        kept = min(map(_agent, cases), key=uses.__getitem__)
        uses[kept] += 1
        left_out += [case for case in cases if _agent(case) != kept]
    return left_out


def _agent(item):
    return item.callspec.params.get("real") if hasattr(item, "callspec") else None


def _further_agent(item):
    return _agent(item) if _agent(item) in FURTHER_AGENTS else None


class RealAgents:
    def __init__(self, yard, model):
        self.yard = yard
        self.model = model
        self.repository = make_repository(yard.home / "work" / "repo")
        self.started = []

    def start_cli(self, agent, prompt, *options, cwd=None):
        """Start one turn of the agent's plain CLI, as a user would in a terminal."""
        cwd = cwd or self.repository
        process = subprocess.Popen(
            [*PLAIN_COMMANDS[agent], prompt, *options],
            cwd=cwd,
            env=self.yard.env | {"PWD": str(cwd)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def run_cli(self, agent, prompt, *options, cwd=None):
        """Run one such turn to its end, and return what it printed."""
        process = self.start_cli(agent, prompt, *options, cwd=cwd)
        output, errors = process.communicate(timeout=120)
        assert process.returncode == 0, errors
        return output

    def stop(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


@pytest.fixture
def real_agents(request, yard, tmp_path_factory):
    """Make every real agent available to `yard`. Ask for it before yard.serve()."""
    require(
        (PROGRAMS / "claude").exists(),
        f"the real agents are not installed: run tests/support/install_agents.sh {INSTALLED}",
    )
    further, folders = [], [yard.bin, PROGRAMS]
    if agent := _further_agent(request.node):
        require(
            FURTHER_PROGRAMS.exists(),
            f"{agent} is not installed: run tests/support/install_further_agents.sh {INSTALLED}",
        )
        further, folders = [further_agent_env.CONFIGURE[agent]], [*folders, FURTHER_PROGRAMS]
    with ModelServer() as model:
        # `shutdown` takes up to one polling interval.
        threading.Thread(target=model.serve_forever, args=[0.02], daemon=True).start()
        yard.env.update(agent_env(yard.home, model.url, further))
        # Shared by the tests, it takes a third off the time that Node.js needs to load an agent.
        yard.env["NODE_COMPILE_CACHE"] = str(tmp_path_factory.getbasetemp() / "node-cache")
        yard.env["PATH"] = os.pathsep.join([*map(str, folders), yard.env["PATH"]])
        agents = RealAgents(yard, model)
        yield agents
        agents.stop()
        model.shutdown()
