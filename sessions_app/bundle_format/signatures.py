"""Sign a receipt with an SSH key, and check who signed one. `ssh-keygen` does both."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from sessions_app.core import paths
from sessions_app.core.errors import NotFound, UserError
from sessions_app.core.git import query
from sessions_app.core.programs import run

NAMESPACE = "sessionyard-bundle"
MAX_BYTES = 2**16
_USUAL_KEYS = ("id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk")


class Signer(NamedTuple):
    fingerprint: str
    name: str | None  # None if the key is not among the allowed signers

    def __str__(self) -> str:
        return (
            f"{self.name} ({self.fingerprint})"
            if self.name
            else f"the unknown key {self.fingerprint}"
        )


def signing_key(named: Path | None) -> Path:
    """By default the one that git signs with, else the user's usual key."""
    if named:
        if not named.expanduser().is_file():
            raise NotFound(f"The key {named} does not exist.")
        return named.expanduser()
    candidates = [_git_setting("user.signingkey"), *(Path.home() / ".ssh" / n for n in _USUAL_KEYS)]
    if key := next((each for each in candidates if each and each.is_file()), None):
        return key
    raise NotFound("No SSH key was found in ~/.ssh. Name one with --key FILE.")


def default_signers() -> Path | None:
    candidates = (paths.allowed_signers(), _git_setting("gpg.ssh.allowedSignersFile"))
    return next((each for each in candidates if each and each.is_file()), None)


def sign(content: bytes, key: Path) -> bytes:
    """It keeps the terminal, where `ssh-keygen` may ask for a passphrase."""
    command = ["ssh-keygen", "-q", "-Y", "sign", "-n", NAMESPACE, "-f", str(key)]
    try:
        done = subprocess.run(command, input=content, capture_output=True)
    except FileNotFoundError:
        raise UserError("Signing needs ssh-keygen, which is not on PATH.") from None
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())
        raise UserError(f"Nothing was exported: ssh-keygen could not sign with {key}. {cause}")
    return done.stdout


def signer_of(content: bytes, signature: bytes, signers: Path | None) -> Signer | None:
    """None if the signature does not fit the content."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "signature").write_bytes(signature)

        def ask(action: str, *options: str) -> str | None:
            done = run(
                folder,
                "ssh-keygen",
                "-Y",
                action,
                "-s",
                "signature",
                *options,
                stdin=content.decode(),
            )
            return None if done.returncode else done.stdout

        key = re.search(r"SHA256:\S+", ask("check-novalidate", "-n", NAMESPACE) or "")
        if key is None:
            return None
        listed = ("-f", str(signers.absolute())) if signers else ()
        names = (ask("find-principals", *listed) or "").splitlines() if listed else []
        allowed = (name for name in names if ask("verify", *listed, "-n", NAMESPACE, "-I", name))
        return Signer(key[0], next(allowed, None))


def _git_setting(name: str) -> Path | None:
    value = query(Path.home(), "config", "--global", "--includes", "--path", "--get", name)
    return Path(value) if value else None
