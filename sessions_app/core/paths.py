"""Every path that Sessionyard writes. The environment is read on each call."""

import os
import tempfile
from functools import lru_cache
from pathlib import Path


def root() -> Path:
    return _expanded(os.environ.get("OPENAGENTS_HOME"), os.environ.get("HOME")).absolute()


@lru_cache
def _expanded(setting: str | None, home: str | None) -> Path:
    """Cached, since indexing asks for each source. `home` is only a part of the key."""
    return Path(setting or "~/.openagents").expanduser()


def bundles() -> Path:
    return root() / "sessions"


def policies() -> Path:
    return root() / "policies"


def datasets() -> Path:
    return root() / "datasets"


def metrics() -> Path:
    return root() / "metrics"


def config() -> Path:
    return root() / "config" / "sessionyard.toml"


def data_directory() -> Path:
    """The folder that no other OpenAgents program writes to."""
    return root() / "sessionyard"


def journals() -> Path:
    return data_directory() / "journal"


def journal(session_id: str) -> Path:
    return journals() / f"{session_id}.jsonl"


def records() -> Path:
    return data_directory() / "records"


def archive() -> Path:
    return data_directory() / "archive"


def imports() -> Path:
    return data_directory() / "imports"


def migrations() -> Path:
    return data_directory() / "migrations"


def worktrees() -> Path:
    return data_directory() / "worktrees"


def models() -> Path:
    return data_directory() / "models"


def vectors() -> Path:
    return cache() / "vectors.sqlite3"


def allowed_signers() -> Path:
    return config().with_name("allowed_signers")


def reviews() -> Path:
    return data_directory() / "reviews"


def scheduled_resumes() -> Path:
    return data_directory() / "scheduled-resumes.json"


def adapters() -> Path:
    return data_directory() / "adapters"


def marks() -> Path:
    return data_directory() / "marks.json"


def shell_parents() -> Path:
    return data_directory() / "shell-parents.jsonl"


def terminals() -> Path:
    return data_directory() / "terminals"


def limit_reports() -> Path:
    return terminals() / "limits"


def token() -> Path:
    return data_directory() / "token"


def team() -> Path:
    return data_directory() / "team"


def server_address() -> Path:
    return data_directory() / "server.json"


def lock(name: str) -> Path:
    """Locks are outside the cache, which may be deleted while they are held."""
    return data_directory() / f"{name}.lock"


def cache() -> Path:
    return data_directory() / "cache"


def database() -> Path:
    return cache() / "index.sqlite3"


def search_shards() -> Path:
    return cache() / "search"


def search_shard(number: int) -> Path:
    return search_shards() / f"{number}.sqlite3"


def cached_frames() -> Path:
    return cache() / "frames"


def prepare() -> None:
    """Create the home, private to the user."""
    for folder in (root(), data_directory(), cache(), journals()):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def sync_directory(directory: Path) -> None:
    """Make a new or renamed file's name survive a power cut."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a whole file durably, readable by the user alone; a failure leaves the old one."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        Path(temporary).replace(path)
        sync_directory(path.parent)
    finally:
        Path(temporary).unlink(missing_ok=True)
