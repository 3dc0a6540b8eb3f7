import plistlib
import sys

import pytest

from sessionyard.login_service import Launchd


@pytest.fixture
def systemctl(yard):
    """It logs its arguments, and fails once the file `refuse` exists."""
    program, log = yard.bin / "systemctl", yard.folder / "systemctl.log"
    refusal = f"[ -e {yard.folder}/refuse ] && echo 'No bus' >&2 && exit 1"
    program.write_text(f'#!/bin/sh\n{refusal}\necho "$@" >> {log}\n')
    program.chmod(0o755)
    return log


def test_the_unit_has_the_users_path_and_no_secret_and_is_removed_again(yard, systemctl):
    yard.env |= {"PATH": f"{yard.env['PATH']}:/opt/100% mine", "OPENAI_API_KEY": "sk-secret"}
    unit = yard.home / ".config/systemd/user/sessionyard.service"
    assert yard.run("service", "status", check=False).returncode == 1

    yard.run("service", "install", "--port", "7500")

    text = unit.read_text()
    assert f'ExecStart="{sys.executable}"' in text and '"--port" "7500"' in text
    assert f'Environment="PATH={yard.bin}:/usr/bin:/bin:/opt/100%% mine"' in text
    assert "sk-secret" not in text and "StandardOutput=null" in text
    assert "--user enable sessionyard.service" in systemctl.read_text()
    assert "is running" in yard.run("service", "status").stdout
    yard.run("service", "uninstall")
    assert "disable --now" in systemctl.read_text() and not unit.exists()


def test_a_failed_install_names_the_cause_and_leaves_no_unit(yard, systemctl):
    (yard.folder / "refuse").touch()

    assert "No bus" in yard.run("service", "install", check=False).stderr
    assert list(yard.home.rglob("*.service")) == []


def test_the_launchd_agent_runs_the_command_at_login():
    agent = plistlib.loads(Launchd().definition(["python", "serve"], {"PATH": "/a&b"}))

    assert agent["ProgramArguments"] == ["python", "serve"] and agent["RunAtLoad"]
    assert agent["EnvironmentVariables"] == {"PATH": "/a&b"}
