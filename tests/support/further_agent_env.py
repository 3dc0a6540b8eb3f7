"""Point the agents of install_further_agents.sh at the scripted model. All keys are dummies."""

from tests.support.agent_env import KEY, opencode_config, write


def copilot_cli(home, url):
    write(home / ".copilot/config.json", {"trustedFolders": [str(home / "work/repo")]})
    return {
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_MODEL": "scripted",
    }


def kilo(home, url):
    write(home / ".config/kilo/kilo.json", opencode_config(url))
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
    return {f"KILO_DISABLE_{name}": "1" for name in switches} | {"KILO_TELEMETRY_LEVEL": "off"}


def goose(home, url):
    write(home / ".config/goose/config.yaml", "GOOSE_PROVIDER: openai\nGOOSE_MODEL: scripted\n")
    return {
        "OPENAI_HOST": url,
        "OPENAI_API_KEY": KEY,
        "GOOSE_DISABLE_KEYRING": "1",
        "GOOSE_TELEMETRY_ENABLED": "false",
    }


def mistral_vibe(home, url):
    config = f"""\
active_model = "scripted"
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false

[[providers]]
name = "fake"
api_base = "{url}/v1"
api_key_env_var = "OPENAI_API_KEY"

[[models]]
name = "scripted"
provider = "fake"
alias = "scripted"
input_price = 3.0
output_price = 15.0
"""
    write(home / ".vibe/config.toml", config)
    write(home / ".vibe/trusted_folders.toml", f'trusted = ["{home}/work/repo"]\nuntrusted = []\n')
    return {"OPENAI_API_KEY": KEY}


CONFIGURE = {
    "copilot-cli": copilot_cli,
    "kilo": kilo,
    "goose": goose,
    "mistral-vibe": mistral_vibe,
}
