import asyncio
import sys

import psutil
import pytest

from agents_app.process.agent_process import AgentFailure, AgentProcess, driven_processes
from agents_app.process.guardian import alive

DETACH = "(env -i setsid sleep 600 >/dev/null 2>&1 & echo $!)"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has subreapers")


def with_process(command, look):
    """What `look` returns for a running AgentProcess, which has been ended afterwards."""

    async def run():
        process = AgentProcess({})
        try:
            await process.launch(command, "/")
            return await look(process)
        finally:
            await process.end()

    return asyncio.run(run())


@on_linux
@pytest.mark.parametrize("then", ["cat", "exit"])
def test_a_detached_command_with_an_empty_environment_is_found_and_ended(then):
    async def look(process):
        command = psutil.Process(int(await process.stdout.readline()))
        if then == "exit":
            await process.exited.wait()
        return command, driven_processes()

    command, driven = with_process(["/bin/sh", "-c", f"{DETACH}; {then}"], look)

    assert command in driven
    assert not alive([command])
    assert driven_processes() == set()


def test_the_agents_exit_code_is_known_while_its_command_still_runs():
    async def look(process):
        await process.exited.wait()
        return process.describe_exit()

    assert with_process(["/bin/sh", "-c", "sleep 600 & exit 3"], look) == "exited with status 3"


def test_a_program_that_cannot_be_run_is_named_with_the_cause():
    with pytest.raises(AgentFailure, match="Cannot run /etc/passwd: Permission denied"):
        with_process(["/etc/passwd"], None)
