"""Add and remove one member in JSON with comments, leaving every other character as it is.

Removing a member that was added restores the text. The text must be known to parse.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

Key = str | int

_TOKEN = re.compile(
    r'//[^\r\n]*|/\*.*?\*/|(?P<token>"(?:[^"\\]|\\.)*"|[{}\[\]:,]|[^\s\ufeff{}\[\]:,/"]+)',
    re.DOTALL,
)


@dataclass
class _Node:
    start: int  # of its key, if it has one
    end: int = 0
    comma: int | None = None  # the one that follows it
    members: dict[Key, "_Node"] = field(default_factory=dict)


def add(text: str, container: Sequence[Key], key: str | None, value: object) -> str:
    """Append a member to the object, or with no key to the array, at this path."""
    node = _find(text, container)
    closing = node.end - 1
    last = max(node.members.values(), key=lambda member: member.start, default=None)
    newline = "\r\n" if "\r\n" in text else "\n"
    step = match[0] if (match := re.search(r'^[ \t]+(?=")', text, re.MULTILINE)) else "  "
    outer = _indentation(text, node.start)
    lines = json.dumps(value, indent=step, ensure_ascii=False).split("\n")
    if key is not None:
        lines[0] = f"{json.dumps(key)}: {lines[0]}"
    member = "".join(f"{newline}{outer}{step}{line}" for line in lines)
    after_content = len(text[:closing].rstrip())  # after any comment, too
    if last is None:
        gap = text[after_content:closing] or f"{newline}{outer}"
        return f"{text[:after_content]}{member}{gap}{text[closing:]}"
    if last.comma is not None:
        return f"{text[:after_content]}{member},{text[after_content:]}"
    return f"{text[: last.end]},{text[last.end : after_content]}{member}{text[after_content:]}"


def remove(text: str, path: Sequence[Key]) -> str:
    container = _find(text, path[:-1])
    node = container.members[path[-1]]
    start = len(text[: node.start].rstrip())
    if node.comma is not None:
        rest = text[node.end : node.comma] + text[node.comma + 1 :]
    else:
        rest = text[node.end :]
    head = text[:start]
    # What follows on the same line must not end up inside a comment that precedes the member.
    *_, previous = _TOKEN.finditer(head)
    if previous[0].startswith("//") and not re.match(r"[ \t]*\r?\n", rest):
        head = text[: node.start]
    commas = [m.comma for m in container.members.values() if m.comma is not None and m is not node]
    if node.comma is None and commas:
        head = head[: max(commas)] + head[max(commas) + 1 :]
    if len(container.members) == 1 and head[-1] in "{[" and rest.lstrip()[:1] in "}]":
        rest = rest.lstrip()
    return head + rest


def _indentation(text: str, position: int) -> str:
    line = text[:position].rpartition("\n")[2]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _find(text: str, path: Sequence[Key]) -> _Node:
    tokens = (match for match in _TOKEN.finditer(text) if match["token"])
    node = _parse(next(tokens), tokens)
    for key in path:
        node = node.members[key]
    return node


def _parse(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Node:
    node, member = _Node(first.start(), first.end()), None
    if first[0] not in "{[":
        return node
    while (token := next(tokens))[0] not in "}]":
        if token[0] == "," and member:
            member.comma = token.start()
        elif first[0] == "[":
            member = node.members[len(node.members)] = _parse(token, tokens)
        else:
            next(tokens)  # the colon
            member = node.members[json.loads(token[0])] = _parse(next(tokens), tokens)
            member.start = token.start()
    node.end = token.end()
    return node
