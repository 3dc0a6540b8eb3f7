"""Installing an agent's pinned ACP adapter under Sessionyard's home."""

import shutil
import threading

from agents_app.profiles.registry import Profile
from sessions_app.core import paths
from sessions_app.core.errors import Conflict
from sessions_app.core.programs import output, run

_installing = threading.Lock()  # all adapters share one node_modules


def install_command(profile: Profile) -> list[str]:
    # --engine-strict names the Node.js that is needed, where the adapter would only crash.
    options = ["--save-exact", "--engine-strict", "--no-audit", "--no-fund", "--loglevel=error"]
    return ["npm", "install", "--prefix", str(paths.adapters()), *options, profile.adapter]


def why_not_install(profile: Profile) -> str:
    if not profile.adapter:
        return f"{profile.label} needs no adapter."
    if not shutil.which("npm"):
        return "The adapter needs Node.js 22 with npm, and npm is not on PATH."
    return ""


def install(profile: Profile) -> None:
    if reason := why_not_install(profile):
        raise Conflict(reason)
    with _installing:
        paths.adapters().mkdir(mode=0o700, parents=True, exist_ok=True)
        output(run(paths.adapters(), *install_command(profile)))
    if not profile.program():
        raise Conflict(f"{profile.adapter} was installed, but has no `{profile.command[0]}`.")
