"""Which sessions are open in a process that Sessionyard did not start."""

import os

import psutil

from sessions_app.indexing.scan.discovery import StoreCatalog
from sessions_app.indexing.write.database import json_array
from sessions_app.indexing.write.sessions import SessionUpdater
from sessions_app.readers import registry
from sessions_app.readers.base import OwningProcess, session_id


def refresh(ledger: SessionUpdater, catalogue: StoreCatalog, live: bool) -> None:
    """Ask the readers, and settle each session whose process came, went or changed."""
    found: dict[str, OwningProcess] = {}
    for store in catalogue.stores:
        if store.label:
            continue  # its pids are another machine's
        reader = registry.reader(store.reader)
        try:
            if reader.leaves_signs(store.root):
                ledger.signalling.add(store.reader)
            presences = list(reader.presences(store.root))
        except Exception as error:
            catalogue.note_failure(store, f"{store.root} (running processes)", error)
            continue
        for presence in presences:
            store_id = session_id(store.reader, presence.key)
            if presence.alive and not _is_ours(presence.pid):
                found[store_id] = presence
            elif not presence.alive:
                found.setdefault(store_id, presence)
    before, ledger.presences = ledger.presences, found
    for store_id, presence in before.items():
        # It was seen to go, so an unfinished turn need not be waited for.
        found.setdefault(store_id, _exited(presence) if presence.alive else presence)
    moved = [store_id for store_id in found if before.get(store_id) != found[store_id]]
    if moved:
        ledger.settle_where(
            "store_id IN (SELECT value FROM json_each(?))", json_array(moved), live=live
        )


def _exited(presence: OwningProcess) -> OwningProcess:
    evidence = f"process {presence.pid} left it"
    return OwningProcess(
        key=presence.key, pid=presence.pid, started=0, evidence=evidence, alive=False
    )


def _is_ours(pid: int) -> bool:
    try:
        return any(parent.pid == os.getpid() for parent in psutil.Process(pid).parents())
    except psutil.Error:
        return False
