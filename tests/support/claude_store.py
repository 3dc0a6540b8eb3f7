"""Write Claude Code transcripts, record by record, as Claude Code does.

session = Transcript(yard.home).prompt("Fix the tests")
session.bash("pytest", "1 failed", exit_code=1).reply("Fixed.")
child = session.subagent("Look for more", description="Search")  # still running
child.reply("None.")
session.hand_back(child, "None.")

Every call appends at once, so the same calls serve as live writes under a running server.
`session.id` is the session's `native_id`.
"""

import json
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

MODEL = "claude-sonnet-4-5"
USAGE = {
    "input_tokens": 10,
    "cache_read_input_tokens": 100,
    "cache_creation_input_tokens": 20,
    "output_tokens": 5,
}


class Transcript:
    def __init__(
        self, home, cwd="/home/dev/orchard", *, id=None, start=None, branch="main", model=MODEL
    ):
        """`start` is a datetime, from which each record takes a second. Without it, it is now."""
        self.id = self.session_id = id or str(uuid.uuid4())
        self.home, self.cwd, self.branch, self.model = Path(home), str(cwd), branch, model
        slug = "".join(letter if letter.isalnum() else "-" for letter in self.cwd)
        self.path = self.home / ".claude" / "projects" / slug / f"{self.id}.jsonl"
        self.clock = start.timestamp() if start else None
        self.last_uuid = None  # set it to an earlier record's to rewind
        self.last_call = None
        self.envelope = {"isSidechain": False}

    def write(self, record):
        """Append any record as it is."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
        return self

    def record(self, type, **fields):
        """Append a record that hangs from the last one."""
        record = {
            "parentUuid": self.last_uuid,
            "type": type,
            "uuid": str(uuid.uuid4()),
            "timestamp": self.timestamp(),
            "sessionId": self.session_id,
            "cwd": self.cwd,
            "gitBranch": self.branch,
            "version": "2.1.318",
            **self.envelope,
            **fields,
        }
        self.last_uuid = record["uuid"]
        return self.write(record)

    def timestamp(self):
        if self.clock is not None:
            self.clock += 1
        moment = datetime.fromtimestamp(self.clock or time.time(), UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def prompt(self, content, **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def respond(self, *blocks, stop_reason="end_turn", **usage):
        """One model call, a line for each block. `usage` overrides fields of USAGE."""
        message = {
            "id": f"msg_{uuid.uuid4().hex[:24]}",
            "role": "assistant",
            "model": self.model,
            "stop_reason": stop_reason,
            "usage": USAGE | usage,
        }
        for block in blocks:
            self.record("assistant", message={**message, "content": [block]})
        return self

    def reply(self, text, thinking=None, **usage):
        """A reply that ends the turn."""
        thoughts = [{"type": "thinking", "thinking": thinking}] if thinking else []
        return self.respond(*thoughts, {"type": "text", "text": text}, **usage)

    def call(self, name, arguments, **usage):
        """A tool call that stays open until `result`."""
        self.last_call = f"toolu_{uuid.uuid4().hex[:24]}"
        block = {"type": "tool_use", "id": self.last_call, "name": name, "input": arguments}
        return self.respond(block, stop_reason="tool_use", **usage)

    def result(self, content, *, failed=False, call_id=None, details=None):
        block = {
            "type": "tool_result",
            "tool_use_id": call_id or self.last_call,
            "content": content,
            "is_error": failed,
        }
        return self.prompt([block], toolUseResult=details)

    def bash(self, command, output="", exit_code=0):
        self.call("Bash", {"command": command})
        if exit_code:
            return self.result(f"Exit code {exit_code}\n{output}", failed=True)
        return self.result(output)

    def read(self, path, content=""):
        return self.call("Read", {"file_path": str(path)}).result(content)

    def edit(self, path, old, new):
        self.call("Edit", {"file_path": str(path), "old_string": old, "new_string": new})
        return self.result("The file has been updated.")

    def create(self, path, content):
        self.call("Write", {"file_path": str(path), "content": content})
        return self.result("File created.")

    def interrupt(self):
        return self.prompt([{"type": "text", "text": "[Request interrupted by user]"}])

    def compact(self, summary):
        self.record(
            "system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=self.last_uuid
        )
        return self.prompt(summary, isCompactSummary=True)

    def title(self, text):
        return self.write({"type": "custom-title", "customTitle": text, "sessionId": self.id})

    def subagent(self, prompt, description="Look around", subagent_type="Explore"):
        """Start a subagent, at any depth, and return its transcript."""
        self.call(
            "Agent", {"description": description, "prompt": prompt, "subagent_type": subagent_type}
        )
        child = Transcript(self.home, self.cwd, id=self.session_id, branch=self.branch)
        child.id, child.clock, child.model = f"a{uuid.uuid4().hex[:16]}", self.clock, self.model
        child.path = child.path.with_suffix("") / "subagents" / f"agent-{child.id}.jsonl"
        child.envelope = {"isSidechain": True, "agentId": child.id}
        child.started_by = self.last_call
        meta = {"agentType": subagent_type, "description": description, "toolUseId": self.last_call}
        if self.id != self.session_id:
            meta["parentAgentId"] = self.id
        child.path.parent.mkdir(parents=True, exist_ok=True)
        child.path.with_suffix(".meta.json").write_text(json.dumps(meta))
        return child.prompt(prompt)

    def hand_back(self, child, report):
        """The result of the call that started the child."""
        self.clock = child.clock
        details = {"status": "completed", "agentId": child.id}
        return self.result(report, call_id=child.started_by, details=details)

    def pid_file(self, pid, status="busy", **fields):
        """Say that a live process has the session open: `busy`, `waiting` or `idle`."""
        sign = {"pid": pid, "sessionId": self.session_id, "cwd": self.cwd, "status": status}
        if (stat := Path(f"/proc/{pid}/stat")).exists():
            sign["procStart"] = stat.read_text().rpartition(")")[2].split()[19]
        path = self.home / ".claude" / "sessions" / f"{pid}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(sign | fields))
        return path
