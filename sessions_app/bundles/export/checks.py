"""Recognise the commands that test or lint."""

import re

_READ_CHARS = 4000
_HEREDOC = re.compile(r"<<-? ?[\"']?(\w+)[\"']?([^\n]*)\n.*?(?:^\s*\1$|\Z)", re.DOTALL | re.M)
_SHELL_OPENING = re.compile(r"\b(?:ba|z)?sh -l?c ([\"'])(.*)\1", re.DOTALL)
_QUOTED = re.compile(r"\"(?:[^\"\\]|\\.)*+\"|'[^']*+'", re.DOTALL)
_SEPARATOR = re.compile(r"(&&|\|\||[;|\n])")
_WRAPPERS = (
    r"(?:(?:\w+=\S*+|sudo|env|time|do|then|timeout \S++|npx|bunx|uvx|xvfb-run|--?[\w-]++"
    r"|(?:uv|poetry|pipenv|pdm|hatch|pixi|coverage) run|(?:bundle|pnpm|npm|yarn) exec"
    r"|\S*?python[\d.]*+ -m) ++)*+"
)
_TASK = r"(?:test|tests|lint|check|typecheck|type-check|verify|ci|e2e)(?:[:_-][\w:-]++)?"
_PROGRAMS = (
    r"py\.?test|unittest|tox|nox|mypy|pyright|flake8|pylint|ruff check|ruff(?= \.|$)|pre-commit run"
    r"|jest|vitest|mocha|eslint|oxlint|tsc|biome (?:check|lint|ci)|playwright test|cypress run"
    r"|rspec|rubocop|phpunit|phpstan|shellcheck|golangci-lint|staticcheck|ctest|bats|swiftlint"
    r"|(?:black|prettier|ruff format|cargo fmt)(?=.* --check)|node --test"
    r"|go (?:test|vet)|cargo (?:\+\S++ )?(?:test|check|clippy|nextest)"
    r"|(?:dotnet|swift|mix|deno|dart|flutter|zig build|bazel|rails|(?:python\S*+ )?manage\.py) test"
    r"|(?:npm|pnpm|yarn|bun|make|just|rake|task|mvnw?|gradlew?)"
    rf"(?: (?!install|add|i )\S++){{0,3}}? {_TASK}"
)
_CHECK = re.compile(rf"[\s(]*+{_WRAPPERS}(?:\S*/)?(?:{_PROGRAMS})(?![\w./-])")
_ONLY_ASKS = re.compile(r" --(?:version|help|collect-only)\b")
_STILL_RUNNING = re.compile(
    r"^(?:Command .{0,100}background|Background shell|(?:Process|Script) running with)", re.M
)


def is_check(command: str) -> bool:
    return any(map(_runs_check, _parts(command)[::2]))


def hides_exit_code(command: str) -> bool:
    """Whether the line's exit code is that of a later command, as in `pytest | tail`."""
    parts = _parts(command)
    first = next(n for n in range(0, len(parts), 2) if _runs_check(parts[n]))
    return any(separator != "&&" for separator in parts[first + 1 :: 2])


def left_running(command: str, output: str) -> bool:
    """Whether the tool answered before the command had ended."""
    return command.rstrip().endswith("&") or bool(_STILL_RUNNING.search(output[:500]))


def _runs_check(part: str) -> bool:
    return bool(_CHECK.match(part)) and not _ONLY_ASKS.search(part)


def _parts(command: str) -> list[str]:
    """The simple commands of a shell line, with the separators between them."""
    command = _HEREDOC.sub(r"\2", command[:_READ_CHARS]).replace("\\\n", " ")
    command = _QUOTED.sub("''", _SHELL_OPENING.sub(r"; \2", command))
    return _SEPARATOR.split(command.strip("; \n"))
