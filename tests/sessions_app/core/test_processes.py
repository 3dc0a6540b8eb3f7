import fcntl
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from sessions_app.core import processes
from tests.support.yard import until

START = psutil.Process().create_time()


@pytest.mark.skipif(sys.platform != "linux", reason="clock ticks are Linux's")
def test_a_process_is_identified_by_its_pid_its_clock_ticks_and_its_boot():
    ticks = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()

    for own in (ticks, int(ticks), f"{boot}:{ticks}"):
        assert processes.start_time(os.getpid(), own) == pytest.approx(START, abs=1)
    for other in (int(ticks) + 1, f"another-boot:{ticks}", "soon"):
        assert processes.start_time(os.getpid(), other) is None


def test_a_process_is_identified_by_the_start_time_that_ps_prints():
    assert processes.start_time(os.getpid(), time.asctime(time.gmtime(START)))
    assert not processes.start_time(os.getpid(), time.asctime(time.gmtime(START - 60)))


def test_without_a_start_time_a_process_must_be_older_than_its_pid_file():
    assert processes.start_time(os.getpid(), written=time.time())
    assert not processes.start_time(os.getpid(), written=START - 60)


@pytest.mark.parametrize("pid", [0, -1, True, "1", None, 2**70])
def test_an_invalid_pid_has_no_process(pid):
    assert processes.start_time(pid) is None


def test_a_zombie_is_not_alive():
    with subprocess.Popen(["true"]) as process:
        until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_ZOMBIE)
        assert processes.start_time(process.pid) is None


@pytest.mark.parametrize("linux", sorted({False, sys.platform == "linux"}))
def test_a_lock_holder_is_reported_until_it_releases_the_lock(linux, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "_LINUX", linux)
    held, free, missing = files = [tmp_path / name for name in ("held", "free", "missing")]
    free.touch()

    with held.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert processes.lock_holders(files) == {held: os.getpid()}

    assert processes.lock_holders(files) == {}
    assert not missing.exists()


def test_a_client_that_has_hung_up_may_have_been_any_process():
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = socket.create_connection(server.getsockname())
        ports = client.getsockname()[1], server.getsockname()[1]
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
            suspects = {psutil.Process(other.pid)}

            assert not processes.may_hold_connection(lambda: suspects, *ports)
            client.close()
            assert processes.may_hold_connection(lambda: suspects, *ports)
