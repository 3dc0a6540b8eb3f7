"""The parent of one agent process. Run as `subreaper.py REPORT_FD PROGRAM [ARGUMENT...]`.

On Linux it adopts every orphan below it, so a command stays its descendant even after clearing
its environment and detaching. It exits when it has no descendants left.

Since it may outlive the agent, it reports on REPORT_FD, one number a line: the agent's pid (or
the negative errno if it could not be started), and later the agent's exit code.
"""

import ctypes
import os
import signal
import sys
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_IGNORED = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ)


def main(report_fd: int, command: list[str]) -> None:
    def report(number: int) -> None:
        with suppress(BrokenPipeError):  # the server is gone; the guardian still needs this process
            os.write(report_fd, b"%d\n" % number)

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in _IGNORED:
        signal.signal(number, signal.SIG_IGN)
    os.set_inheritable(report_fd, False)
    try:
        agent = os.posix_spawn(command[0], command, os.environ, setpgroup=0, setsigdef=_IGNORED)
    except OSError as error:
        report(-(error.errno or 1))
        return
    os.closerange(0, 3)  # so that the server sees the agent close its pipes
    report(agent)
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == agent:
                report(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
