"""A small tree to export, and ways to read, check and forge its bundle."""

import hashlib
import json
import shutil
import zipfile
from datetime import UTC, datetime

from django.db import connection

from sessions_app.bundles.export.exporter import Export
from sessions_app.bundles.export.packing import write_folders
from sessions_app.bundles.imports.importer import import_package
from sessions_app.bundles.imports.package import open_package
from sessions_app.bundles.imports.verify import verify
from sessions_app.queries import find_session
from tests.support.claude_store import Transcript

START = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)


def shop_session(home):
    """A root that edits and tests, with a child and a grandchild."""
    cwd = home / "shop"
    root = Transcript(home, cwd, start=START).prompt("Round prices in the checkout to €0.05")
    root.bash("pytest -q", "1 failed", exit_code=1)
    child = root.subagent("Find the rounding code", description="Find rounding")
    grandchild = child.subagent("Read pay.py", description="Read pay")
    grandchild.read(cwd / "pay.py", "total = round(x)").reply("It rounds to whole euros.")
    child.hand_back(grandchild, "Whole euros.").create(cwd / "notes.txt", "one\ntwo\n")
    child.reply("It is in pay.py.")
    root.hand_back(child, "It is in pay.py.")
    root.edit(cwd / "pay.py", "total = round(x)\n", "step = 0.05\ntotal = round(x / step) * step\n")
    root.bash("pytest -q", "3 passed").reply("Prices now round to five cents.", thinking="Done.")
    return root


def export(transcript, folder, privacy="redacted", words=()):
    """The top session's folder."""
    session = find_session(transcript.id)
    write_folders(Export(session, privacy, words).files(), folder)
    return folder / session.id


def problems(path):
    with open_package(path) as package:
        return verify(package).problems


def add(path):
    with open_package(path) as package:
        return import_package(package)


def files(folder):
    found = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def all_text(folder):
    return b"\n".join(files(folder).values()).decode()


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def replay(folder, kind=None):
    events = map(json.loads, (folder / "REPLAY.jsonl").read_bytes().splitlines())
    return [event for event in events if kind in (None, event["event"])]


def receipt(folder):
    return json.loads((folder / "RECEIPT.json").read_bytes())


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def sha256(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def reseal(folder, events=None, **members):
    """Change a childless session and make its hashes right again, as anyone could."""
    if events is not None:
        (folder / "REPLAY.jsonl").write_bytes(b"".join(canonical(each) + b"\n" for each in events))
    sealed = receipt(folder)
    sealed["files"] = {name: sha256((folder / name).read_bytes()) for name in sealed["files"]}
    sealed["replay_hash"] = sealed["trajectory_hash"] = sealed["files"]["REPLAY.jsonl"]
    sealed |= members
    unhashed = ("canonical_json_sha256", "signature")
    covered = {name: value for name, value in sealed.items() if name not in unhashed}
    sealed["canonical_json_sha256"] = sha256(canonical(covered)).removeprefix("sha256:")
    text = json.dumps(sealed, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
    (folder / "RECEIPT.json").write_bytes(text.encode())


def empty_home(yard):
    connection.close()
    shutil.rmtree(yard.home)
    yard.home.mkdir()
