"""The five real agents, run against the scripted model. install_agents.sh installs them."""

import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.agent_env import CONFIGURE, agent_env
from tests.support.model_server import ModelServer
from tests.support.repositories import make_repository
from tests.support.yard import require

AGENTS = tuple(CONFIGURE)
INSTALLED = Path(os.environ.get("SESSIONYARD_TEST_AGENTS") or Path(__file__).parents[2] / ".agents")
PROGRAMS = INSTALLED.absolute() / "node_modules" / ".bin"
PLAIN_COMMANDS = {  # one turn without ACP; the prompt follows
    "claude-code": ["claude", "-p"],
    "opencode": ["opencode", "run"],
    "codex": ["codex", "exec"],
    "qwen-code": ["qwen", "-p"],
    "gemini-cli": ["gemini", "-p"],
}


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
def real_agents(yard, tmp_path_factory):
    """Make every real agent available to `yard`. Ask for it before yard.serve()."""
    require(
        (PROGRAMS / "claude").exists(),
        f"the real agents are not installed: run tests/support/install_agents.sh {INSTALLED}",
    )
    with ModelServer() as model:
        # `shutdown` takes up to one polling interval.
        threading.Thread(target=model.serve_forever, args=[0.02], daemon=True).start()
        yard.env.update(agent_env(yard.home, model.url))
        # Shared by the tests, it takes a third off the time that Node.js needs to load an agent.
        yard.env["NODE_COMPILE_CACHE"] = str(tmp_path_factory.getbasetemp() / "node-cache")
        yard.env["PATH"] = os.pathsep.join([str(yard.bin), str(PROGRAMS), yard.env["PATH"]])
        agents = RealAgents(yard, model)
        yield agents
        agents.stop()
        model.shutdown()
