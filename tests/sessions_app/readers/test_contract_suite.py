"""Each reader passes the suite that plugins import, on the case that bears its name."""

import importlib
import re
import shutil

import pytest

from sessions_app.readers import registry
from sessionyard.testing import ReaderContract, reading
from tests.support import stores
from tests.support.specimens import SPECIMENS
from tests.support.yard import CHECKOUT, until

NAMED = [agent for agent in registry.AGENTS if agent in stores.CASES]
HOMES = {agent: stores.FIXTURES / "cases" / agent / "home" for agent in NAMED}
SAMPLES = HOMES | {
    "claude-code": stores.FIXTURES / "cases/claude-subagent-layouts/home",
    "codex": stores.FIXTURES / "cases/codex-fork-replay/home",
    "gemini-cli": stores.FIXTURES / "cases/gemini-jsonl-replay/home",
    "wave": stores.FIXTURES / "samples/home",
}
VARIABLES = [
    (agent, choice)
    for agent in NAMED
    for location in registry.READERS[agent].locations
    for choice in getattr(location, "choices", ())
    if choice.startswith("$")
]


class TestEveryReader(ReaderContract):
    @pytest.fixture(autouse=True, params=SAMPLES)
    def sample(self, request):
        self.agent, self.home = request.param, SAMPLES[request.param]

    # The other contract files do this in process, for every case at once.
    test_the_store_is_untouched_and_its_archive_outlives_it = None


def test_every_reader_has_a_sample_and_a_row_in_the_manual():
    manual = (CHECKOUT / "docs/stores.md").read_text()

    assert {*SPECIMENS, *NAMED} == set(registry.AGENTS)
    assert [agent for agent in registry.AGENTS if f"| `{agent}` |" not in manual] == []


def test_no_reader_imports_another():
    modules = {each.reader.partition(":")[0] for each in registry.BUILT_IN.values()}
    for module in modules:
        path = CHECKOUT / module.replace(".", "/")
        files = path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]
        source = "\n".join(file.read_text() for file in files)
        others = "|".join(other.rpartition(".")[2] for other in modules - {module})

        assert not re.search(rf"readers(\.| import (.*, )?)({others})\b", source), module


def test_every_reader_loads():
    for name, registration in registry.BUILT_IN.items():
        module, _, reader = registration.reader.partition(":")

        assert type(registry.reader(name)) is getattr(importlib.import_module(module), reader)


@pytest.mark.parametrize(("agent", "choice"), VARIABLES)
def test_a_variable_moves_the_store(agent, choice, yard, indexed):
    variable, _, below = choice[1:].partition("/")
    elsewhere, reader = yard.home / "moved to #1 100%?", registry.reader(agent)
    # Locations with the same last name hold the same layout.
    samples = reading.roots(reader, HOMES[agent])
    sample = next((root for root in samples if (elsewhere / below).name == root.name), samples[0])
    (elsewhere / below).parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if sample.is_dir() else shutil.copy)(sample, elsewhere / below)
    yard.env[variable] = str(elsewhere)

    indexed()

    assert stores.listed()


def test_stores_that_appear_reach_a_running_server(yard):
    server = yard.serve()
    at_home = {agent for agent in NAMED if registry.READERS[agent].locations}

    for agent in at_home:
        yard.copy_home(HOMES[agent])

    until(lambda: {session["agent"] for session in server.sessions()} >= at_home)


def test_the_reader_of_an_agent_that_is_not_installed_is_never_imported(yard):
    yard.copy_home(HOMES["pi"])
    yard.env["PYTHONVERBOSE"] = "1"

    for command in ("index", "doctor"):
        imported = set(
            re.findall(r"^import '([\w.]+)'", yard.run_process(command).stderr, re.MULTILINE)
        )
        loaded = {
            agent
            for agent in registry.AGENTS
            if registry.READERS[agent].reader.partition(":")[0] in imported
        }

        assert loaded == {"pi", "openagents"}  # whose home Sessionyard shares
