"""A tool call as ACP describes it, and what it is in a transcript."""

import json
import secrets

from sessions_app.core.entries import Entry, FileEdit, Json, Kind, PlanStep, Tool, ToolKind
from sessions_app.core.tool_calls import ToolNames, command_line, describe
from sessions_app.journal.delegation import SERVER_NAME

_GOOSE_NAMES = ToolNames(arguments={"before": "old_string", "after": "new_string"})
_KINDS: dict[str, ToolKind] = {
    "execute": "command",
    "read": "read",
    "edit": "edit",
    "delete": "edit",
    "move": "edit",
    "search": "search",
    "fetch": "fetch",
}


class AcpToolCall:
    """A tool call, built up from updates that each hold only the changed fields."""

    def __init__(self, call_id: str) -> None:
        self.id = call_id
        self.fields: Json = {}
        self.meta: Json = {}

    def update(self, fields: Json) -> None:
        self.fields |= {name: value for name, value in fields.items() if value is not None}
        self.meta |= fields.get("_meta") or {}

    @property
    def title(self) -> str:
        return str(self.fields.get("title") or self.fields.get("name") or "Tool call")

    @property
    def progress_text(self) -> str:
        waits = self.own_tool() in ("delegate_task", "wait_for_task")
        return "Waiting for a subagent" if waits else self.title

    @property
    def kind(self) -> str:
        return str(self.fields.get("kind") or "other")

    @property
    def finished(self) -> bool:
        return self.fields.get("status") in ("completed", "failed")

    @property
    def input(self) -> Json:
        raw = self.fields.get("rawInput")
        return raw if isinstance(raw, dict) else {}

    @property
    def command(self) -> str:
        if self.kind != "execute" or self.meta.get("is_mcp_tool_call"):
            return ""
        return command_line(self.input.get("command") or self.input.get("cmd")) or self.title

    @property
    def changes(self) -> list[FileEdit]:
        if name := self.meta.get("goose", {}).get("toolCall", {}).get("toolName"):  # it sends none
            return describe(str(name), self.input, _GOOSE_NAMES)[1]
        return [
            FileEdit(
                str(block["path"]),
                str(block.get("oldText") or ""),
                str(block.get("newText") or ""),
                action="edit" if block.get("oldText") else "create",
            )
            for block in self._content("diff")
        ]

    @property
    def text(self) -> str:
        return "\n".join(text_of(block["content"]) for block in self._content("content"))

    def own_tool(self) -> str:
        """The Sessionyard tool that is called, if any. Uses only fields that a model cannot set."""
        if self.meta.get("is_mcp_tool_call"):  # Codex
            return str(self.input.get("tool")) if self.input.get("server") == SERVER_NAME else ""
        if mcp := self.meta.get("gemini-cli", {}).get("mcp"):
            return str(mcp.get("tool_name")) if mcp.get("server_name") == SERVER_NAME else ""
        if named := self.meta.get("goose", {}).get("toolCall"):
            is_own = named.get("extensionName") == SERVER_NAME
            return str(named.get("toolName")).removeprefix(f"{SERVER_NAME}__") if is_own else ""
        if name := str(self.meta.get("tool_name") or ""):  # Mistral Vibe
            server, _, tool = name.partition(".")
            return tool if server == f"mcp_{SERVER_NAME}" else ""
        name = str(self.fields.get("name") or self.meta.get("toolName") or "")
        prefix = f"mcp__{SERVER_NAME}__"
        return name.removeprefix(prefix) if name.startswith(prefix) else ""

    def call_entry(self) -> Entry:
        if name := self.own_tool():
            return Entry(Kind.CALL, call_id=self.id, tool=describe(name, self.input)[0])
        kind = _KINDS.get(self.kind, "other")
        paths = [str(location["path"]) for location in self.fields.get("locations") or []]
        tool = Tool(
            name=str(self.fields.get("name") or self.kind),
            kind=kind,
            subject=self.command or ", ".join(paths) or self.title,
            input=self.input,
            paths=paths if kind == "read" else [],
        )
        return Entry(Kind.CALL, call_id=self.id, tool=tool, changes=self.changes)

    def result_entry(self) -> Entry:
        output = self.text or self.fields.get("rawOutput") or ""
        text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
        failed = self.fields.get("status") == "failed"
        return Entry(Kind.RESULT, text, call_id=self.id, failed=failed)

    def _content(self, block_type: str) -> list[Json]:
        return [each for each in self.fields.get("content") or [] if each["type"] == block_type]


def text_of(block: Json) -> str:
    content = block.get("resource") or block
    return str(content.get("text") or content.get("uri") or "")


def plan_entries(update: Json) -> list[Entry]:
    steps = [PlanStep(str(each["content"]), str(each["status"])) for each in update["entries"]]
    done = sum(step.status == "completed" for step in steps)
    tool = Tool("plan", "plan", f"{done} of {len(steps)} done", steps=steps)
    call_id = secrets.token_hex(8)
    return [Entry(Kind.CALL, call_id=call_id, tool=tool), Entry(Kind.RESULT, call_id=call_id)]
