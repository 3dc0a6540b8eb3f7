"""How an agent's terminal interface looks, for the agents that are steered with keys. No I/O.

Every pattern must match at the bottom of the screen, which the agent's own output cannot reach. A
version that draws itself differently matches none of them, and then no key is sent.
"""

import re
from dataclasses import dataclass

_DECORATION = re.compile(r"[\s\u200b│╭╮╰╯─╌]+")
_HIDDEN_LINES = re.compile(r"\.\.\.(?:first|last)?\d*(?:more)?lines?hidden.*?\.\.\.")
_RULE = r"[─▄▀]{20,}[^\n]*\n"
_FOOTER = r"(?:[^\n]*\n){0,8}\Z"


@dataclass(frozen=True)
class Dialog:
    text: str  # without white space and borders, like `command`
    command: str

    def shows_command(self, command: str, *, allow_cut: bool) -> bool:
        wanted = squeeze(command)
        parts = _HIDDEN_LINES.split(self.command)
        if len(parts) == 1:
            return self.command == wanted
        return allow_cut and any(parts) and all(part in wanted for part in parts)


@dataclass(frozen=True, kw_only=True)
class ScreenPatterns:
    dialog: str  # a permission dialog whose first option allows once; group `body`
    command: str  # within its body, the command as group 1
    input_box: str  # group `typed` is what the user has typed
    placeholder: str = ""
    busy: str  # near the input box while a turn runs
    dialog_ignores_keys_seconds: float = 0  # after it appears, to guard against stray typing

    def find_dialog(self, screen: str) -> Dialog | None:
        found = None if self.typed_text(screen) is not None else re.search(self.dialog, screen)
        if not found:
            return None
        command = re.search(self.command, found["body"])
        return Dialog(squeeze(found["body"]), squeeze(command[1]) if command else "")

    def typed_text(self, screen: str) -> str | None:
        """None if the input box is not shown."""
        found = re.search(self.input_box, screen)
        if not found:
            return None
        typed = squeeze(found["typed"])
        return "" if self.placeholder and re.fullmatch(self.placeholder, typed) else typed

    def is_busy(self, screen: str) -> bool:
        return bool(re.search(self.busy, screen))


def squeeze(text: str) -> str:
    """Make a text comparable with the screen, which wraps it and draws borders around it."""
    return _DECORATION.sub("", text)


def _input_box(prompt: str) -> str:
    more_lines = r"(?:(?![─▄▀]{20})[^\n]*\n)*"
    return rf"(?m)^{_RULE} ?{prompt}(?P<typed>[^\n]*\n{more_lines}){_RULE}{_FOOTER}"


def _after_last(marker: str) -> str:
    return rf"(?m)^{marker}(?P<body>(?:(?!^{marker})[^\n]*\n)+?)"


_NUMBERED_OPTIONS = r"(?:[^\n]*\n){1,9}\Z"
_PLACEHOLDER = r"Typeyourmessageor@path/to/file"

CLAUDE_CODE = ScreenPatterns(
    dialog=_after_last("─{20}") + rf" *❯? +1\. Yes\n{_NUMBERED_OPTIONS}",
    command=r"(?s)Bash command.*?\n╌+\n(.*)\n╌+\n",
    input_box=_input_box("❯"),
    placeholder=r'Try"[^"]*"',
    busy=r"esc to interrupt[^\n]*\n(?:[^\n]*\n){0,2}\Z",
    dialog_ignores_keys_seconds=0.5,  # about 0.15, with room for a busy machine
)
QWEN_CODE = ScreenPatterns(
    dialog=_after_last(r"  \? ") + rf" *›? +1\. Yes, allow once\n{_NUMBERED_OPTIONS}",
    command=r"(?s)←\n(.*)\n *Allow execution of(?! MCP)",
    input_box=_input_box("[>*]"),
    placeholder=_PLACEHOLDER,
    busy=r"esc to cancel\)[^\n]*\n(?:[^\n]*\n){3,10}\Z",
)
GEMINI_CLI = ScreenPatterns(
    dialog=_after_last(r"│ \? ") + rf"│ ●? +1\. Allow once *│\n{_NUMBERED_OPTIONS}",
    command=r"(?s)\n│ ╭─+╮ │\n(.*)\n│ ╰─+╯ │\n│ Allow execution of",
    input_box=_input_box("[>*]"),
    placeholder=_PLACEHOLDER,
    busy=r"\(esc to cancel[^\n]*\n(?:[^\n]*\n){3,12}\Z",
)
