"""Extract the tool calls from the JavaScript of an `exec` call. The script is never run."""

import re
from collections.abc import Iterator

from sessions_app.core import tool_calls
from sessions_app.core.entries import FileEdit, Json, Tool, ToolKind

_MAX_CALLS = 200
_MAX_DEPTH = 16
_TOKEN = re.compile(
    r"""//[^\n]*+ | /\*.*?(?:\*/|\Z)
    | (?P<kept> "(?:[^"\\\n]++|\\.)*+"? | '(?:[^'\\\n]++|\\.)*+'? | `(?:[^`\\]++|\\.)*+`?
              | [\w$.]++ | \S )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": "", "0": "\ufffd"}
_QUOTES = "\"'`"
_ENDS_OF_VALUE = (",", "}", "]", ")")


def describe(name: str, script: str) -> tuple[Tool, list[FileEdit]]:
    """One tool for the whole script, since the model made one call."""
    code = re.sub(r"\A// @exec:.*\n", "", script)
    inner = [tool_calls.describe(tool, arguments) for tool, arguments in _calls(code)]
    changes = [change for _, found in inner for change in found]
    used = [tool for tool, _ in inner]
    arguments = used[0].input if len(used) == 1 else {"calls": [tool.input for tool in used]}
    given = (arguments if used else {}) | {"script": code}
    if not used or any(_is_computed(tool) for tool in used):
        return Tool(name, "command", code.strip(), given), changes
    kinds = {tool.kind for tool in used}
    kind: ToolKind = "command" if "command" in kinds else "edit" if changes else used[0].kind
    names = dict.fromkeys(tool.name for tool in used)
    subjects = [tool.subject for tool in used if tool.kind == kind and tool.subject]
    return Tool(
        used[0].name if len(names) == 1 else name,
        kind,
        (";\n" if kind == "command" else ", ").join(subjects),
        given,
        paths=[path for tool in used for path in tool.paths],
        steps=next((tool.steps for tool in reversed(used) if tool.steps), []),
    ), changes


def _is_computed(tool: Tool) -> bool:
    return tool.kind in ("command", "edit", "read") and not tool.subject


def _calls(code: str) -> Iterator[tuple[str, object]]:
    parser = _LiteralParser(code)
    for _ in range(_MAX_CALLS):
        if not (name := parser.next_call()):
            return
        yield name, parser.value()


class _LiteralParser:
    """Walks a script's tokens once, reading the values that are written out in it."""

    def __init__(self, code: str) -> None:
        self.tokens = [token for token in _TOKEN.findall(code) if token]
        self.position = 0
        self.constants: dict[str, str] = {}

    def next_call(self) -> str:
        """Move to the argument of the next `tools.NAME(`, and return the name."""
        while token := self._take():
            if token.startswith("tools.") and self._peek() == "(":
                self._take()
                return token.removeprefix("tools.")
            if self._peek() == "=" and self._peek(1) == "String.raw":
                self.constants[token] = self._peek(2)[1:-1]
            elif self._peek() == "=" and _is_string(self._peek(1)) and self._peek(2) != "+":
                self.constants[token] = _unquoted(self._peek(1))
        return ""

    def value(self, depth: int = 0) -> object:
        token = self._take()
        value: object
        if token == "{" and depth < _MAX_DEPTH:
            value = self._object(depth + 1)
        elif token == "[" and depth < _MAX_DEPTH:
            value = self._array(depth + 1)
        elif token == "String.raw":
            value = self._take()[1:-1]
        else:
            value = _unquoted(token) if _is_string(token) else self.constants.get(token)
        if self._peek() in _ENDS_OF_VALUE:
            return value
        self._skip_expression()
        return None

    def _object(self, depth: int) -> Json:
        members: Json = {}
        while (token := self._take()) not in ("}", ""):
            name = _unquoted(token) if _is_string(token) else token
            if self._peek() == ":":
                self._take()
                members[name] = self.value(depth)
            elif name in self.constants:
                members[name] = self.constants[name]
        return members

    def _array(self, depth: int) -> list[object]:
        members = []
        while self._peek() not in ("]", ""):
            members.append(self.value(depth))
            if self._peek() == ",":
                self._take()
        self._take()
        return members

    def _skip_expression(self) -> None:
        depth = 0
        while (token := self._peek()) and (depth or token not in _ENDS_OF_VALUE):
            depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
            self._take()

    def _peek(self, ahead: int = 0) -> str:
        place = self.position + ahead
        return self.tokens[place] if place < len(self.tokens) else ""

    def _take(self) -> str:
        token = self._peek()
        self.position += 1
        return token


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[0] in _QUOTES


def _unquoted(token: str) -> str:
    text = _ESCAPE.sub(_unescaped, token[1:-1])
    # Joins escaped surrogate pairs, and replaces lone ones.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16) or 0xFFFD) if len(code) > 1 else _ESCAPED.get(code, code)
