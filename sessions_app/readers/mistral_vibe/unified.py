"""The "unified" store of Vibe 3: a snapshot of the history in chunks, and a journal since."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import Item, SubagentSpawn, UnknownRecord
from sessions_app.readers.base import UnreadableSource
from sessions_app.readers.documents import Document
from sessions_app.readers.fields import exit_code, mapping, objects, text, user_entries
from sessions_app.readers.files import read_json, read_json_value, read_optional_json, read_records
from sessions_app.readers.formats import anthropic
from sessions_app.readers.mistral_vibe import tools

POINTER = "CURRENT"  # it names the newest snapshot
_FORMAT = "mistral.vibe.unified-session-store/v1"
_ENDED = ("completed", "failed", "cancelled", "skipped")


def journals(folder: Path) -> list[Path]:
    return sorted(folder.glob("journal/*.jsonl")) if folder.parent.name == "unified" else []


def load(folder: Path) -> Document:
    pointer = read_json(folder / POINTER)
    if pointer.get("store_format") != _FORMAT:
        raise UnreadableSource("not a session in a known format")
    generation = folder / "generations" / _name(pointer["generation"])
    manifest = read_json(generation / "manifest.json")
    state = read_json(generation / "projection-state.json")["snapshot"]
    history = objects(state["history"].get("entries"))
    for chunk in manifest["projection_state"].get("chunks") or ():
        history += objects(read_json_value(folder / "chunks" / f"{_name(chunk)}.json"))
    entries = {entry["id"]: entry for entry in history}
    journal = folder / "journal" / _name(manifest["recovery_journal_segment"]["path"])
    for record in filter(None, read_records(journal) if journal.is_file() else ()):
        for change in objects(mapping(record.get("payload")).get("delta")):
            state = change["state"] if change["op"] == "set_envelope" else state
            _apply(change, entries)
    turn = mapping(state.get("latestTurn"))
    failure = [{"type": "failure", **turn["error"]}] if turn.get("error") else []
    return Document(_header(folder, generation, state), [*entries.values(), *failure])


def _name(value: str) -> str:
    """Whatever a file names, nothing outside the session's folder is read."""
    return Path(value).name.removeprefix("..")


def _apply(change: Json, entries: dict[str, Json]) -> None:
    match change["op"]:
        case "append_entry" | "replace_entry":
            entries[change["entry"]["id"]] = change["entry"]
        case "remove_entry":
            entries.pop(change["id"], None)
        case "set_history_entries":
            entries.clear()
            entries.update((entry["id"], entry) for entry in change["entries"])


def _header(folder: Path, generation: Path, state: Json) -> Json:
    session = mapping(state.get("session"))
    runtime = read_optional_json(generation / "runtime-state.json")
    settings, tokens = mapping(runtime.get("session_metadata")), mapping(session.get("tokenUsage"))
    is_subagent = mapping(runtime.get("identity")).get("kind") == "subagent"
    root = folder.parent / _name(text(session.get("rootSessionId"))) if is_subagent else folder
    meta = read_optional_json(root / "meta.json")
    return {
        "cwd": settings.get("cwd") or mapping(meta.get("environment")).get("working_directory"),
        "branch": meta.get("git_branch"),
        "started": session.get("createdAt"),
        "title": session.get("title"),
        "parent": session.get("parentSessionId") if is_subagent else None,
        "turn": mapping(state.get("latestTurn")).get("status"),
        "model": mapping(meta.get("config")).get("model_name") or settings.get("active_model"),
        "sent": tokens.get("inputTokens"),
        "cached": tokens.get("cachedInputTokens"),
        "received": tokens.get("outputTokens"),
    }


def parse(entry: Json) -> Iterator[Item]:
    said = anthropic.plain_text(entry.get("content"))
    match entry["type"], entry.get("role"):
        case "message", "assistant":
            was_cut = mapping(entry.get("outcome")).get("type") == "discarded"
            yield from [Entry(Kind.REPLY, said, cut=was_cut)] if said.strip() else ()
        case "message", "user" if entry.get("source") != "harness":
            yield from user_entries(said)
        case "message", _:
            yield Entry(Kind.CONTEXT, said)
        case "reasoning", _:
            yield Entry(Kind.THINKING, text(entry.get("text")))
        case "effect", _:
            yield from _effect(text(entry.get("id")), entry["detail"], entry["state"])
        case "checkpoint", _ if entry.get("kind") == "compaction":
            yield Entry(Kind.COMPACTION, text(mapping(entry.get("details")).get("summary")))
        case "checkpoint", _:
            yield Entry(Kind.NOTICE, text(entry.get("message")))
        case "failure", _:
            yield Entry(Kind.ERROR, text(entry.get("message")))
        case other, _ if other not in ("notice", "callback"):
            yield UnknownRecord(str(other))


def _effect(call_id: str, detail: Json, state: Json) -> Iterator[Item]:
    yield tools.call(text(detail.get("toolName")), detail.get("input"), call_id)
    if child := text(detail.get("childSessionId")):
        yield SubagentSpawn(call_id, child)
    if state.get("status") not in _ENDED:
        return
    output = mapping(state.get("output"))
    values = mapping(output.get("structured_content"))
    reason = text(mapping(state.get("error")).get("message")) or text(state.get("reason"))
    body = (
        reason
        or text(values.get("stdout")) + text(values.get("stderr"))
        or text(values.get("content"))
        or anthropic.plain_text(output.get("content"))
        or text(state.get("outputText"))
        or (msgspec.json.encode(values).decode() if values and "stdout" not in values else "")
    )
    result = Entry(
        Kind.RESULT, body, call_id=call_id, exit_code=exit_code(values.get("returncode"))
    )
    result.failed = state["status"] != "completed" or bool(result.exit_code)
    result.overwrote = values.get("file_existed") is True
    yield result
