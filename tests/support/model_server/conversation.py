"""What every protocol is reduced to."""

import posixpath
import re
import time
import uuid
from dataclasses import dataclass, field

CWD = re.compile(
    r"(?:orking [dD]irectory: |working in the directory: |<cwd>|<working-directory>|% pwd\n"
    r"|Absolute path: )(/[^\s<]+)"
)


@dataclass
class Item:
    kind: str  # user, assistant, system or result
    text: str


@dataclass
class Tool:
    name: str
    schema: dict
    namespace: str | None = None
    freeform: bool = False  # takes one string, args["input"], not JSON


@dataclass
class Request:
    model: str
    items: list[Item] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)

    def tool(self, *names):
        return next((t for name in names for t in self.tools if t.name == name), None)

    def absolute(self, path):
        """Resolve path against the working directory that the agent announced last."""
        found = [
            m
            for item in self.items
            if item.kind in ("system", "user")
            for m in CWD.findall(item.text)
        ]
        return posixpath.join(found[-1], path) if found else path


@dataclass
class Call:
    tool: Tool
    args: dict
    id: str = field(default_factory=lambda: new_id("call"))


@dataclass
class Reply:
    chunks: list[tuple[float, str]] = field(default_factory=list)  # delay, text
    call: Call | None = None
    status: int = 200
    headers: dict = field(default_factory=dict)  # of an error response

    def say(self, text):
        self.chunks.append((0, text))
        return self

    def stream(self):
        for delay, text in self.chunks:
            time.sleep(delay)
            yield text

    @property
    def text(self):
        return "".join(text for _, text in self.chunks)


class ScriptError(Exception):
    """A directive cannot be carried out; the message becomes the model's reply."""


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def texts(content):
    """The text parts of a content value, which is a string or a list of blocks."""
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or [] if isinstance(part, dict) and "text" in part]
