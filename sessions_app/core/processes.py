"""Inspect other programs' processes."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

_LINUX = sys.platform == "linux"
_START_FIELD = 19  # of /proc/PID/stat, counted from the field after the command's name
_CLOCK_SLACK_SECONDS = 2


def start_time(
    pid: object, proc_start: object = None, written: float | None = None
) -> float | None:
    """The start time of the live process that a pid file names, or None if it is gone.

    Pids are reused, so the file's `procStart` must match the process. Without one, the process must
    be older than `written`, the file's modification time in seconds since the epoch.
    """
    if not isinstance(pid, int) or isinstance(pid, bool) or pid <= 0:
        return None
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        start = process.create_time()
        if proc_start:
            return start if _is_start_of(pid, start, str(proc_start)) else None
    except (psutil.Error, OSError, OverflowError):
        return None
    return start if written is None or start <= written + _CLOCK_SLACK_SECONDS else None


def has_exited(pid: int) -> bool:
    """Also while it is exiting: a large process loses its command line well before it is gone."""
    try:
        return not psutil.Process(pid).cmdline()
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def is_same_start(one: float | None, other: float) -> bool:
    """psutil derives a start from the boot time, which changes of the clock move."""
    return one is not None and abs(one - other) <= 1


def input_terminal(process: psutil.Process) -> str:
    """The terminal that a process reads keys from, such as /dev/pts/3; else empty."""
    with suppress(psutil.Error, OSError):
        if not _LINUX:
            return process.terminal() or ""
        # psutil lists the terminals once, and so misses those that are opened later.
        path = str(Path(f"/proc/{process.pid}/fd/0").readlink())
        return path if path.startswith(("/dev/pts/", "/dev/tty")) else ""
    return ""


def _is_start_of(pid: int, start: float, proc_start: str) -> bool:
    """Linux agents record clock ticks since boot, some after "BOOT_ID:"; others `ps -o lstart`."""
    boot, _, ticks = proc_start.rpartition(":")
    if _LINUX and ticks.isdecimal():
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        same_boot = not boot or boot == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return same_boot and fields[_START_FIELD].decode() == ticks
    try:
        moment = datetime.strptime(proc_start.strip(), "%a %b %d %H:%M:%S %Y")
    except ValueError:
        return False
    candidates = (moment.replace(tzinfo=UTC).timestamp(), moment.timestamp())
    return any(abs(candidate - start) <= _CLOCK_SLACK_SECONDS for candidate in candidates)


def lock_holders(files: Iterable[Path]) -> dict[Path, int]:
    """The pid that holds a lock on each file that is locked. No lock is ever taken to find out."""
    by_inode: dict[tuple[int, int], Path] = {}
    for path in files:
        with suppress(OSError):
            status = path.stat()
            by_inode[status.st_dev, status.st_ino] = path
    if not by_inode:
        return {}
    return _holders_in_proc_locks(by_inode) if _LINUX else _holders_by_open_files(by_inode.values())


def _holders_in_proc_locks(by_inode: dict[tuple[int, int], Path]) -> dict[Path, int]:
    try:
        table = Path("/proc/locks").read_text()
    except OSError:
        return _holders_by_open_files(by_inode.values())
    inodes = {inode: path for (_, inode), path in by_inode.items()}
    holders = {}
    for line in table.splitlines():
        fields = line.split()  # 1: FLOCK ADVISORY WRITE 4711 08:01:1234 0 EOF
        if "->" in fields or fields[5].count(":") != 2:
            continue  # a process that waits for the lock, or a lock without a file
        major, minor, inode = fields[5].split(":")
        pid, path = int(fields[4]), inodes.get(int(inode))
        if path is None or pid <= 0:
            continue
        # On btrfs and overlays the table names another device than stat does.
        device = os.makedev(int(major, 16), int(minor, 16))
        if (device, int(inode)) in by_inode or str(path.resolve()) in _open_paths(pid):
            holders[path] = pid
    return holders


def _holders_by_open_files(files: Iterable[Path]) -> dict[Path, int]:
    """Without a table of locks, the process that keeps a lock file open is its holder."""
    wanted = {str(path.resolve()): path for path in files}
    return {
        wanted[opened]: pid for pid in psutil.pids() for opened in _open_paths(pid) & wanted.keys()
    }


def _open_paths(pid: int) -> set[str]:
    try:
        return {opened.path for opened in psutil.Process(pid).open_files()}
    except psutil.Error:
        return set()


def is_connected_to_this_machine(processes: Iterable[psutil.Process], ports: set[int]) -> bool:
    """Whether one of the processes has a TCP connection to one of these ports on this machine."""
    own = {each.address for addresses in psutil.net_if_addrs().values() for each in addresses}
    for process in processes:
        with suppress(psutil.Error):
            for remote in (each.raddr for each in process.net_connections("tcp") if each.raddr):
                address = remote.ip.removeprefix("::ffff:")
                if remote.port in ports and (address in own or address.startswith("127.")):
                    return True
    return False


def may_hold_connection(
    find: Callable[[], set[psutil.Process]], client_port: int, server_port: int
) -> bool:
    """Whether one of the found processes may be the client of a TCP connection on this machine.

    Doubt counts as yes: a client that has hung up, or one that cannot be seen while one of the
    processes hides its open files too. Another hidden client, such as sshd, is none of them.
    """
    if not (processes := find()):
        return False

    def is_client(socket: Any) -> bool:
        return bool(socket.status == psutil.CONN_ESTABLISHED and socket.raddr) and (
            (socket.laddr.port, socket.raddr.port) == (client_port, server_port)
        )

    any_hidden = False
    for process in processes:
        try:
            if any(map(is_client, process.net_connections("tcp"))):
                return True
        except psutil.AccessDenied:
            any_hidden = True
        except psutil.NoSuchProcess:
            continue
    if not _LINUX:  # elsewhere only root may list all connections
        return False
    holders = {each.pid for each in psutil.net_connections("tcp") if is_client(each)}
    if not holders or None in holders:
        return not holders or any_hidden
    # Listed again, since the connection may have passed to a process that was forked meanwhile.
    found = {process.pid for process in find()}
    return any(pid in found or not psutil.pid_exists(pid) for pid in filter(None, holders))
