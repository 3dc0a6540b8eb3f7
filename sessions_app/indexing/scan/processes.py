"""Which sessions are open in a process that Sessionyard did not start."""

import os

import psutil

from sessions_app.indexing.scan.discovery import StoreCatalog
from sessions_app.indexing.write.database import json_array
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.readers import registry
from sessions_app.readers.base import OwningProcess, session_id


def refresh(updater: SessionUpdater, catalog: StoreCatalog, live: bool) -> None:
    """Ask the readers, and recompute each session whose process started, exited or changed."""
    found: dict[str, OwningProcess] = {}
    for store in catalog.stores:
        if store.label:
            continue  # its pids are another machine's
        reader = registry.reader(store.reader)
        try:
            if reader.reports_processes(store.root):
                updater.agents_with_pid_files.add(store.reader)
            reported = list(reader.owning_processes(store.root))
        except Exception as error:
            catalog.report_failure(store, f"{store.root} (running processes)", error)
            continue
        for process in reported:
            store_id = session_id(store.reader, process.key)
            if process.alive and not _is_ours(process.pid):
                found[store_id] = process
            elif not process.alive:
                found.setdefault(store_id, process)
    before, updater.processes = updater.processes, found
    for store_id, process in before.items():
        # The process is known to have exited, so an unfinished turn ends without a timeout.
        found.setdefault(store_id, _exited(process) if process.alive else process)
    changed_ids = [store_id for store_id in found if before.get(store_id) != found[store_id]]
    if changed_ids:
        updater.recompute_where(
            "store_id IN (SELECT value FROM json_each(?))", json_array(changed_ids), live=live
        )


def _exited(process: OwningProcess) -> OwningProcess:
    evidence = f"process {process.pid} left it"
    return OwningProcess(
        key=process.key, pid=process.pid, started=0, evidence=evidence, alive=False
    )


def _is_ours(pid: int) -> bool:
    try:
        return any(parent.pid == os.getpid() for parent in psutil.Process(pid).parents())
    except psutil.Error:
        return False
