"""`sessionyard team trial`: a whole team server on loopback, which is thrown away at the end."""

import getpass
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile

from sessions_app.core.errors import UserError
from sessionyard.team.services import running_services

_COMMAND = [sys.executable, "-m", "sessionyard", "team"]


def run(port: int) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # so that the services are stopped
    url = f"http://127.0.0.1:{port}"
    with running_services() as services, tempfile.NamedTemporaryFile("w", suffix=".env") as file:
        variables = services.new_server("sessionyard", url)
        file.writelines(
            f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()
        )
        file.flush()
        environment = os.environ | variables
        invite = [*_COMMAND, "invite", getpass.getuser(), "--json"]
        invited = subprocess.run(invite, env=environment, capture_output=True, text=True)
        if invited.returncode:
            raise UserError(invited.stderr.strip().removeprefix("sessionyard: "))
        invitation = json.loads(invited.stdout)
        print(f"This trial's data is thrown away when you stop it. You are {invitation['user']}.")
        print(f"Set your password:  {invitation['url']}")
        print(f"Join this machine:  sessionyard team join {url} --code {invitation['code']}")
        print(f"Invite someone:     (. {file.name} && sessionyard team invite NAME)", flush=True)
        with subprocess.Popen([*_COMMAND, "serve", "--port", str(port)], env=environment) as server:
            try:
                return server.wait()
            except KeyboardInterrupt:
                server.terminate()
                server.wait()
    return 0
