"""The agents' command lines: how each looks as a process, and inside a shell command. No I/O."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

_MAX_COMMAND_CHARACTERS = 50_000
_MAX_PROMPTS = 12
_INTERPRETERS = ("node", "nodejs", "bun")
_DIRECTORY_OPTIONS = ("cd", "pushd", "-C", "--cd", "--dir")
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n(.*?)\n\t*\1$", re.DOTALL | re.M)
_SHELL_FLAG = re.compile(r"-[a-z]*c")


@dataclass(frozen=True, kw_only=True)
class AgentProgram:
    agent: str  # the reader's name
    command: str
    package: str = ""  # in the path of the script, where Node.js runs one with another name
    one_turn_arguments: tuple[str, ...]  # with one of these it answers a prompt and exits
    service_arguments: tuple[str, ...]  # with one of these it serves other programs
    session_variable: str = ""  # names the session, in the commands that it runs
    records_processes: bool = True  # else its sessions are matched by directory and time
    quotes_prompt: bool = False  # it stores an argument that has spaces in double quotes


PROGRAMS = (
    AgentProgram(
        agent="claude-code",
        command="claude",
        package="/claude-code/cli.js",
        one_turn_arguments=("-p", "--print"),
        service_arguments=("--input-format",),
        session_variable="CLAUDE_CODE_SESSION_ID",
    ),
    AgentProgram(
        agent="codex",
        command="codex",
        one_turn_arguments=("exec", "e"),
        service_arguments=("app-server", "mcp-server"),
        session_variable="CODEX_THREAD_ID",
    ),
    AgentProgram(
        agent="opencode",
        command="opencode",
        one_turn_arguments=("run",),
        service_arguments=("acp", "serve", "web"),
        session_variable="SESSIONYARD_OPENCODE_SESSION",  # set by our plugin
        records_processes=False,
        quotes_prompt=True,
    ),
    AgentProgram(
        agent="gemini-cli",
        command="gemini",
        package="/gemini-cli/",
        one_turn_arguments=("-p", "--prompt"),
        service_arguments=("--acp", "--experimental-acp"),
        records_processes=False,
    ),
    AgentProgram(
        agent="qwen-code",
        command="qwen",
        package="/qwen-code/",
        one_turn_arguments=("-p", "--prompt"),
        service_arguments=("--acp", "serve"),
        session_variable="QWEN_CODE_SESSION_ID",
    ),
)
_BY_COMMAND = {program.command: program for program in PROGRAMS}
_MENTION = re.compile(rf"\b(?:{'|'.join(_BY_COMMAND)})\s")


def recognize(command_line: Sequence[str]) -> tuple[AgentProgram, list[str]] | None:
    """The agent that a process's command line runs, and the agent's own arguments."""
    words = list(command_line)
    is_script = bool(words) and PurePosixPath(words[0]).name in _INTERPRETERS
    if is_script:
        words = words[next((n for n, w in enumerate(words) if n and w[:1] != "-"), len(words)) :]
    if not words:
        return None
    program = _BY_COMMAND.get(PurePosixPath(words[0]).stem.lstrip("."))
    if is_script and not program:
        program = next((p for p in PROGRAMS if p.package and p.package in words[0]), None)
    return (program, words[1:]) if program else None


class ShellRun(NamedTuple):
    """A shell command may have started this agent with this prompt."""

    agent: str
    prompt: str
    directory: str  # that the command changes to, as it is written; else empty


def shell_runs(command: str) -> list[ShellRun]:
    """The agents that a command names, each with every text in it that could be the prompt.

    Which word is the prompt depends on options that change with each release. It need not be
    known: a link also needs a session of that agent which began with that very text, at that time.
    """
    if len(command) > _MAX_COMMAND_CHARACTERS or not _MENTION.search(command):
        return []
    documents = [match[3] for match in _HERE_DOCUMENT.finditer(command)]
    words = _words(_HERE_DOCUMENT.sub(r"\2", command))
    for flag, script in pairwise(words):
        if _SHELL_FLAG.fullmatch(flag) and _MENTION.search(script):
            words = [*words, *_words(script)]
            break
    programs = {_BY_COMMAND[name] for word in words if (name := _name(word)) in _BY_COMMAND}
    moves = [new for old, new in pairwise(words) if old in _DIRECTORY_OPTIONS]
    texts = [word.removeprefix("--prompt=") for word in (*documents, *words)]
    texts = [text for text in dict.fromkeys(map(str.strip, texts)) if text[:1] not in "-;&|<>()"]
    prompts = sorted(texts, key=len, reverse=True)[:_MAX_PROMPTS]
    return [
        ShellRun(program.agent, form, moves[-1] if moves else "")
        for program in sorted(programs, key=lambda each: each.agent)
        for prompt in prompts
        for form in _stored_forms(program, prompt)
    ]


def _name(word: str) -> str:
    return word.rpartition("/")[2]


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # an unclosed quote
        return []


def _stored_forms(program: AgentProgram, prompt: str) -> list[str]:
    if program.quotes_prompt and " " in prompt:
        return [prompt, '"{}"'.format(prompt.replace('"', '\\"'))]
    return [prompt]
