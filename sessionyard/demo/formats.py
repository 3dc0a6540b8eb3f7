"""Tell a story as each agent would have recorded it."""

import json
import re
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from sessions_app.core.entries import Json
from sessionyard.demo.story import Beat, Story, play, timestamp

# A file to write: its path below the home, its text, and when it was last written to.
StoreFile = tuple[Path, str, float]


def _lines(records: list[Json]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def claude_code(story: Story, start: float, cwd: Path) -> Iterator[StoreFile]:
    path = Path(".claude/projects", re.sub(r"[^A-Za-z0-9]", "-", str(cwd)), f"{story.id}.jsonl")
    envelope = {"sessionId": story.id, "cwd": str(cwd), "gitBranch": story.branch}
    yield from _claude_transcript(story, start, cwd, envelope, path, path.with_suffix(""))


def _claude_transcript(
    story: Story, start: float, cwd: Path, envelope: Json, path: Path, folder: Path
) -> Iterator[StoreFile]:
    beats = list(play(story, start, cwd))
    records, parent = [], None
    for beat in beats:
        for record in _claude_records(beat, story.model, cwd):
            records.append(envelope | record | {"uuid": str(uuid.uuid4()), "parentUuid": parent})
            parent = records[-1]["uuid"]
        if child := beat.step.child:
            own = folder / "subagents" / f"agent-a{beat.id}.jsonl"
            meta = {"agentType": child.agent, "description": child.title, "toolUseId": beat.id}
            if "agentId" in envelope:
                meta["parentAgentId"] = envelope["agentId"]
            yield own.with_suffix(".meta.json"), json.dumps(meta), beat.start
            inner = envelope | {"isSidechain": True, "agentId": f"a{beat.id}"}
            yield from _claude_transcript(child, beat.start, cwd, inner, own, folder)
    if "agentId" not in envelope:
        records.append({"type": "ai-title", "aiTitle": story.title, "sessionId": story.id})
    yield path, _lines(records), beats[-1].end


def _claude_records(beat: Beat, model: str, cwd: Path) -> Iterator[Json]:
    step = beat.step
    if step.do == "ask":
        yield _claude_record("user", beat.start, content=step.text)
        return
    usage = {
        "input_tokens": 4,
        "cache_read_input_tokens": beat.cached_tokens,
        "cache_creation_input_tokens": beat.fresh_tokens,
        "output_tokens": beat.output_tokens,
    }
    message = {"id": f"msg_{beat.id}", "model": model, "usage": usage}
    blocks: list[Json] = [{"type": "thinking", "thinking": step.thought}] if step.thought else []
    if step.do == "say":
        blocks.append({"type": "text", "text": step.text})
        yield _claude_record(
            "assistant", beat.end, content=blocks, stop_reason="end_turn", **message
        )
        return
    name, arguments, output = _claude_call(beat, cwd)
    blocks.append({"type": "tool_use", "id": beat.id, "name": name, "input": arguments})
    yield _claude_record("assistant", beat.start, content=blocks, stop_reason="tool_use", **message)
    result = {"tool_use_id": beat.id, "content": output, "is_error": bool(step.exit_code)}
    details = {"status": "completed", "agentId": f"a{beat.id}"} if step.child else {}
    answer = _claude_record("user", beat.end, content=[{"type": "tool_result", **result}])
    yield answer | {"toolUseResult": details}


def _claude_record(role: str, moment: float, **message: object) -> Json:
    return {"type": role, "timestamp": timestamp(moment), "message": {"role": role, **message}}


def _claude_call(beat: Beat, cwd: Path) -> tuple[str, Json, str]:
    """The tool's name, its input and its output."""
    step, file = beat.step, {"file_path": str(cwd / beat.step.path)}
    if child := step.child:
        task = {"description": child.title, "subagent_type": child.agent}
        return "Agent", task | {"prompt": child.steps[0].text}, child.steps[-1].text
    if step.do == "plan":
        statuses = ["completed"] * step.done + ["in_progress"] + ["pending"] * len(step.todo)
        todos = [{"content": text, "status": statuses[n]} for n, text in enumerate(step.todo)]
        return "TodoWrite", {"todos": todos}, "The todo list has been updated."
    if step.do == "read":
        return "Read", file, step.output
    if step.do == "edit":
        change = {"old_string": step.old, "new_string": step.new}
        return "Edit", file | change, "The file has been updated."
    failure = f"Exit code {step.exit_code}\n" if step.exit_code else ""
    return "Bash", {"command": step.text}, failure + step.output


def codex(story: Story, start: float, cwd: Path) -> Iterator[StoreFile]:
    def record(kind: str, moment: float, **payload: object) -> Json:
        return {"timestamp": timestamp(moment), "type": kind, "payload": payload}

    place = {"cwd": str(cwd), "git": {"branch": story.branch}, "source": "cli"}
    records = [
        record("session_meta", start, id=story.id, timestamp=timestamp(start), **place),
        record("event_msg", start, type="task_started", turn_id=story.id),
        record("turn_context", start, turn_id=story.id, cwd=str(cwd), model=story.model),
    ]
    total = {"input_tokens": 0, "cached_input_tokens": 0, "output_tokens": 0}
    beats = list(play(story, start, cwd))
    for beat in beats:
        if beat.step.do not in ("ask", "say"):
            records.append(record("response_item", beat.start, **_codex_call(beat)))
        item = {"id": beat.id, **_codex_item(beat, cwd)}
        records.append(record("event_msg", beat.end, type="item_completed", item=item))
        if beat.step.do != "ask":
            last = {
                "input_tokens": beat.cached_tokens + beat.fresh_tokens,
                "cached_input_tokens": beat.cached_tokens,
                "output_tokens": beat.output_tokens,
            }
            total = {name: total[name] + last[name] for name in total}
            info: Json = {"last_token_usage": last, "total_token_usage": total}
            counts = {"info": info | {"model_context_window": 272_000}}
            counts["rate_limits"] = _codex_quota(start)
            records.append(record("event_msg", beat.end, type="token_count", **counts))
    end = beats[-1].end
    records.append(record("event_msg", end, type="task_complete", turn_id=story.id))
    moment = timestamp(start)[:19].replace(":", "-")
    path = Path(".codex/sessions", *moment[:10].split("-"), f"rollout-{moment}-{story.id}.jsonl")
    yield path, _lines(records), end


def _codex_quota(start: float) -> Json:
    def window(used: int, hours: int, hours_left: int) -> Json:
        reset = int(start + hours_left * 3600)
        return {"used_percent": used, "window_minutes": hours * 60, "resets_at": reset}

    return {"primary": window(34, 5, 3), "secondary": window(61, 7 * 24, 70)}


def _codex_call(beat: Beat) -> Json:
    step, call = beat.step, {"call_id": beat.id}
    if step.do == "edit":
        patch = f"*** Begin Patch\n*** Update File: {step.path}\n{step.patch()}*** End Patch\n"
        return call | {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
    arguments = json.dumps({"cmd": step.command()})
    return call | {"type": "function_call", "name": "exec_command", "arguments": arguments}


def _codex_item(beat: Beat, cwd: Path) -> Json:
    step = beat.step
    if step.do == "ask":
        return {"type": "UserMessage", "content": [{"type": "text", "text": step.text}]}
    if step.do == "say":
        return {"type": "AgentMessage", "content": [{"type": "Text", "text": step.text}]}
    if step.do == "edit":
        changes = {str(cwd / step.path): {"type": "update", "unified_diff": step.patch()}}
        return {"type": "FileChange", "changes": changes, "status": "completed"}
    return {
        "type": "CommandExecution",
        "command": ["/bin/bash", "-lc", step.command()],
        "aggregated_output": step.output,
        "exit_code": step.exit_code,
        "status": "failed" if step.exit_code else "completed",
    }


def gemini_cli(story: Story, start: float, cwd: Path) -> Iterator[StoreFile]:
    beats = list(play(story, start, cwd))
    header = {"sessionId": story.id, "projectHash": cwd.name, "startTime": timestamp(start)}
    records = [header, *(_gemini_message(beat, story.model) for beat in beats)]
    folder = Path(".gemini/tmp", cwd.name)
    name = f"session-{timestamp(start)[:16].replace(':', '-')}-{story.id[:8]}.jsonl"
    yield folder / ".project_root", str(cwd), start
    yield folder / "chats" / name, _lines(records), beats[-1].end


def _gemini_message(beat: Beat, model: str) -> Json:
    step, message = beat.step, {"id": beat.id, "timestamp": timestamp(beat.start)}
    if step.do == "ask":
        return message | {"type": "user", "content": [{"text": step.text}]}
    tokens = {
        "input": beat.cached_tokens + beat.fresh_tokens,
        "cached": beat.cached_tokens,
        "output": beat.output_tokens,
    }
    reply: Json = {**message, "type": "gemini", "model": model, "tokens": tokens}
    if step.do == "say":
        return reply | {"content": step.text}
    name, arguments = {
        "run": ("run_shell_command", {"command": step.text}),
        "read": ("read_file", {"file_path": step.path}),
        "edit": (
            "replace",
            {"file_path": step.path, "old_string": step.old, "new_string": step.new},
        ),
    }[step.do]
    call = {"id": f"call-{beat.id}", "name": name}
    result = [{"functionResponse": {**call, "response": {"output": step.output}}}]
    outcome = {"status": "success", "result": result, "timestamp": timestamp(beat.end)}
    return reply | {"content": "", "toolCalls": [{**call, "args": arguments, **outcome}]}


FORMATS: dict[str, Callable[[Story, float, Path], Iterator[StoreFile]]] = {
    "claude-code": claude_code,
    "codex": codex,
    "gemini-cli": gemini_cli,
}
