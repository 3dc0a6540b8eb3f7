"""Name a project so that it is the same on every machine: by its repository's remote."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from sessions_app.indexing.write.projects import project_name

_REMOTE = re.compile(r'^\s*\[remote "([^"\n]+)"\][^\[]*?^\s*url\s*=\s*(.+?)\s*$', re.MULTILINE)
_SCP_LIKE = re.compile(r"(?:[^/]*@)?([^/:]+):(.*)")
_MAX_CONFIG_BYTES = 2**20


class Project(NamedTuple):
    path: str  # such as github.com/org/shop; without a remote, the folder
    has_remote: bool

    @classmethod
    def at(cls, project_path: str) -> "Project":
        remote = _remote(Path(project_path)) if project_path.startswith("/") else ""
        return cls(remote or project_path, bool(remote))

    @property
    def name(self) -> str:
        return project_name(self.path)

    def scope(self, salt: str) -> str:
        """What a share is matched by. The path will not do: two may look alike once masked."""
        digest = hashlib.sha256(f"{salt}\0{self.path}".encode(errors="replace"))
        return digest.hexdigest()[:32] if self.path else ""


def _remote(repository: Path) -> str:
    # Git is not run: the folder's name comes from a transcript, and its config is not ours.
    try:
        config = _git_directory(repository) / "config"
        if not config.is_file():
            return ""
        with config.open(errors="replace") as file:
            remotes = dict(_REMOTE.findall(file.read(_MAX_CONFIG_BYTES)))
        address = remotes.get("origin") or next(iter(remotes.values()), "")
        return remote_name(address.strip('"'), repository) if address else ""
    except (OSError, ValueError):
        return ""


def _git_directory(repository: Path) -> Path:
    marker = repository / ".git"
    if marker.is_file():  # a submodule
        return repository / marker.read_text().removeprefix("gitdir:").strip()
    return repository if repository.suffix == ".git" else marker


def remote_name(address: str, repository: Path) -> str:
    """The same for SSH and HTTPS, and without the user, password or token in the address."""
    if "://" in address:
        parts = urlsplit(re.sub(r"://.*@", "://", address))
        host, path = parts.hostname or "", parts.path
    elif found := _SCP_LIKE.fullmatch(address):
        host, path = found.groups()
    else:
        host, path = "", os.path.normpath(repository / address)
    path = path.strip("/").removesuffix(".git").rstrip("/")
    return f"{host}/{path}".lower() if host else f"/{path}"
