import shutil
import subprocess

import pytest

from tests.support.claude_store import Transcript
from tests.support.yard import require


def make_key(path):
    path.parent.mkdir(exist_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


@pytest.fixture
def signers(yard):
    require(shutil.which("ssh-keygen"), "ssh-keygen is not on PATH")
    path = yard.home / ".openagents/config/allowed_signers"
    path.parent.mkdir(parents=True)
    path.write_text(f"dev@example.test {make_key(yard.home / '.ssh/id_ed25519')}")
    return path


@pytest.fixture
def session(yard):
    session = Transcript(yard.home).prompt("Count the pears")
    return session.hand_back(session.subagent("Count").reply("Nine"), "Nine").reply("Nine")


def test_verify_and_import_name_the_signer(yard, signers, session):
    yard.run("session", "export", session.id, "--output", "out.zip", "--sign")

    assert (
        "Signed by dev@example.test" in yard.run("verify", "out.zip", "--signers", signers).stdout
    )
    assert "Signed by dev@example.test" in yard.run("session", "import", "out.zip").stdout
    signers.unlink()
    assert "Signed by the unknown key SHA256:" in yard.run("verify", "out.zip").stdout


def test_a_changed_and_rehashed_bundle_fails(yard, signers, session):
    def export(*options):
        yard.run("session", "export", session.id, "--output", "out", *options)

    def failure(*options):
        done = yard.run("verify", "out", *options, check=False)
        assert done.returncode == 1
        return done.stdout

    export("--sign")
    [signature] = yard.home.glob("out/*/RECEIPT.json.sig")
    original = signature.read_bytes()

    export("--mask", "pears")
    assert "Unsigned" in yard.run("verify", "out").stdout
    assert "unsigned" in failure("--signers", signers)
    signature.write_bytes(original)
    assert "no signature of this receipt" in failure()
    make_key(yard.home / "other")
    export("--key", "other")
    assert "does not allow" in failure("--signers", signers)


def test_nothing_is_exported_without_a_key(yard, session):
    done = yard.run("session", "export", session.id, "--output", "out.zip", "--sign", check=False)

    assert "No SSH key" in done.stderr and not (yard.home / "out.zip").exists()
