"""Run some Python in a process that is killed in the middle of its work."""

import signal
import subprocess
import sys

_PRELUDE = """
import os, signal, sys

def die_before_change(number):
    def count(event, arguments):
        nonlocal number
        creates = event == "open" and arguments[2] & os.O_EXCL
        if creates or event in ("os.rename", "os.remove", "os.rmdir"):
            if not (number := number - 1):
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(count)
"""


def was_killed(yard, imports, work, before_change):
    """SIGKILL comes before the work's nth change to the file system, if it makes that many."""
    script = f"{_PRELUDE}\n{imports}\ndie_before_change({before_change})\n{work}"
    done = subprocess.run([sys.executable, "-c", script], env=yard.env, capture_output=True)
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return done.returncode != 0
