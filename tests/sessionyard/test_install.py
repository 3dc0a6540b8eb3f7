import re
import subprocess
import sys

import pytest

from tests.support.claude_store import Transcript
from tests.support.yard import CHECKOUT, OUTER_ENVIRONMENT, Server, require, until


def run(*command):
    done = subprocess.run(command, env=OUTER_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.timeout(900)
@pytest.mark.parametrize("kind", ["wheel", "git"])
@pytest.mark.slow
def test_it_installs_outside_the_checkout_with_its_styles(yard, kind):
    require(OUTER_ENVIRONMENT.get("SESSIONYARD_NO_SKIPS"), "it downloads packages; .ci/run runs it")
    package = f"git+file://{CHECKOUT}"
    if kind == "wheel":
        run(sys.executable, "-m", "build", "--outdir", yard.folder / "dist", CHECKOUT)
        [package] = (yard.folder / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", yard.folder / "venv")
    run(yard.folder / "venv/bin/pip", "install", "--quiet", "--no-compile", package)
    Transcript(yard.home).prompt("Prune the orchard").reply("Done.")

    command = (yard.folder / "venv/bin/sessionyard",)
    server = Server(yard, "--no-browser", "--port", "0", command=command)
    [session] = until(server.sessions)
    page = server.http.get(session["url"]).text

    assert "Prune the orchard" in page
    assets = re.findall(r'"(/static/[^"]+)"', page)
    assert any(".css" in asset for asset in assets)
    assert {server.http.get(asset).status_code for asset in assets} == {200}
    assert server.http.get(f"/api/sessions/{session['id']}/bundle.zip").content[:2] == b"PK"
