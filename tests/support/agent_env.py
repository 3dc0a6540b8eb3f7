"""Point the real agents at the scripted model. All keys are dummies.

Permissions, modes and folder trust are left at each agent's defaults. The repository work/repo is
trusted, as it would be after the user had opened it in a terminal.
"""

import json

KEY = "dummy-key"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n")


def update_json(path, changes):
    write(path, json.loads(path.read_text()) | changes)


def opencode_config(url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"scripted": {"tool_call": True, "limit": {"context": 200000, "output": 8000}}},
    }
    return {
        "provider": {"fake": provider},
        "enabled_providers": ["fake"],
        "model": "fake/scripted",
        "small_model": "fake/scripted",
        "autoupdate": False,
        "share": "disabled",
        "subagent_depth": 3,  # the default of 1 forbids nesting
        "agent": {"general": {"permission": {"task": "allow"}}},
    }


def opencode(home, url):
    write(home / ".config/opencode/opencode.json", opencode_config(url))
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
    return {f"OPENCODE_DISABLE_{name}": "1" for name in switches}


def claude_code(home, url):
    first_run = {  # only the interactive CLI needs these answers
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY]},
        "projects": {str(home / "work/repo"): {"hasTrustDialogAccepted": True}},
    }
    write(home / ".claude.json", first_run)
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
    }


def qwen_code(home, url):
    settings = {
        "security": {"auth": {"selectedType": "openai"}},
        "general": {"enableAutoUpdate": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "ui": {"enableFollowupSuggestions": False},
        "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
    }
    write(home / ".qwen/settings.json", settings)
    return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "scripted"}


def codex(home, url):
    config = f"""\
# The release's default. An unknown name gets older tools, and so another transcript shape.
model = "gpt-6.2-sol"
model_provider = "fake"
check_for_update_on_startup = false

[model_providers.fake]
name = "fake"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"

[analytics]
enabled = false

[feedback]
enabled = false

[features]
plugins = false
apps = false

[projects."{home}/work/repo"]
trust_level = "trusted"
"""
    write(home / ".codex/config.toml", config)
    return {"OPENAI_API_KEY": KEY, "NO_BROWSER": "1"}


def gemini_cli(home, url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "model": {"name": "gemini-2.5-pro"},  # a fixed model, so that no routing request is made
    }
    write(home / ".gemini/settings.json", settings)
    write(home / ".gemini/trustedFolders.json", {str(home / "work/repo"): "TRUST_FOLDER"})
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}


CONFIGURE = {
    "claude-code": claude_code,
    "opencode": opencode,
    "codex": codex,
    "qwen-code": qwen_code,
    "gemini-cli": gemini_cli,
}


def agent_env(home, url, further=()):
    """Write the five agents' configs and any further ones under home. Returns their variables."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    env = {"TMPDIR": str(home / "tmp"), "SHELL": "/bin/bash", "TERM": "dumb", "DO_NOT_TRACK": "1"}
    # The model server refuses to be a proxy, which stops update checks and package installs.
    proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1,localhost"}
    for name, value in proxies.items():
        env[name] = env[name.upper()] = value
    for configure in (*CONFIGURE.values(), *further):
        env |= configure(home, url)
    return env
