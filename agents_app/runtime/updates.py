"""Turns an agent's `session/update` notifications into records."""

import re
import secrets

from agents_app.acp.context_usage import context_measured
from agents_app.acp.tool_calls import AcpToolCall, plan_entries, text_of
from agents_app.runtime.recorder import Recorder
from sessions_app.core.clock import now
from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.items import Usage
from sessions_app.readers.fields import mapping

_TEXT_KINDS = {"agent_message_chunk": Kind.REPLY, "agent_thought_chunk": Kind.THINKING}
_GEMINI_RETRY = re.compile(r"\[Retry \d+/\d+\]")  # it comes as a thought


class Updates:
    def __init__(self, recorder: Recorder, error_prefix: str = "", status_prefix: str = "") -> None:
        self._recorder = recorder
        self._error_prefix, self._status_prefix = error_prefix, status_prefix
        self.session_id = ""  # empty while the agent replays what is in the transcript already
        self.received = 0
        self.calls: dict[str, AcpToolCall] = {}  # those that have not finished
        self.subagent_sessions: dict[str, str] = {}  # ACP session ids by native id
        self._entries: dict[str, Entry] = {}  # as last recorded, by call
        self._spawned: dict[str, str] = {}  # subagents that end with their call, by call

    async def receive(self, params: Json) -> None:
        self.received += 1
        update = params["update"]
        name = update["sessionUpdate"]
        if name == "notice":
            parts = (update["title"], update.get("description"))
            self._recorder.notice(": ".join(str(part) for part in parts if part))
        if not self.session_id:
            return
        subagent = self._subagent_of(str(params.get("sessionId")), update.get("_meta") or {})
        if name in _TEXT_KINDS:
            text, message_id = text_of(update["content"]), update.get("messageId")
            if _TEXT_KINDS[name] is Kind.THINKING and _GEMINI_RETRY.match(text):
                self._recorder.retrying(text)
            elif not (self._status_prefix and text.startswith(self._status_prefix)):
                self._recorder.add_text(_TEXT_KINDS[name], text, str(message_id or ""), subagent)
                if self._error_prefix and text.startswith(self._error_prefix):
                    self._recorder.reply_is_error = True
        elif name == "session_info_update" and not subagent:
            self._on_codex_status(mapping(mapping(update.get("_meta")).get("codex")))
        elif name in ("tool_call", "tool_call_update"):
            self._on_tool_call(update, subagent)
        elif name == "subagent_update":
            self._on_subagent_update(update)
        elif name == "usage_update" and not subagent:
            self._recorder.measure_context(context_measured(update))
        elif name == "plan" and not subagent:
            self._recorder.end_segment()
            for entry in plan_entries(update):
                self._recorder.add(entry)

    def _on_codex_status(self, status: Json) -> None:
        """Codex ends a failed turn normally, with the error as its reply."""
        error = mapping(status.get("error"))
        if error.get("willRetry"):
            self._recorder.retrying(f"{error.get('additionalDetails') or ''}\n{error['message']}")
        if mapping(status.get("threadStatus")).get("type") == "systemError":
            self._recorder.reply_is_error = True

    def call(self, fields: Json) -> AcpToolCall:
        call_id = str(fields.get("toolCallId") or secrets.token_hex(8))
        call = self.calls.get(call_id) or AcpToolCall(call_id)
        call.update(fields)
        return call

    def _on_tool_call(self, fields: Json, subagent: str) -> None:
        call = self.call(fields)
        if call.id not in self.calls:
            self._recorder.end_segment(subagent)
        self.calls[call.id] = call
        entry = call.call_entry()
        if not subagent and entry != self._entries.get(call.id):
            self._entries[call.id] = call.call_entry()
            self._recorder.add(entry)
            self._recorder.set_progress(call.progress_text)
        if call.finished:
            if not subagent:
                self._recorder.add(call.result_entry())
            self._close(call.id)

    def end_turn(self) -> None:
        for call_id in list(self.calls):
            self._close(call_id)

    def _close(self, call_id: str) -> None:
        del self.calls[call_id]
        self._entries.pop(call_id, None)
        if spawned := self._spawned.pop(call_id, None):
            self._recorder.subagent(spawned, running=False)

    def _subagent_of(self, session_id: str, meta: Json) -> str:
        """The native subagent that an update is about; empty for the session itself."""
        if session_id != self.session_id and self.subagent_sessions:
            return _native_id(session_id)
        # Qwen Code sends its subagents' work as the session's own.
        call_id = meta.get("parentToolCallId")
        if not call_id:
            return ""
        name = f"{meta.get('subagentType')}-{call_id}"
        if call_id in self.calls and call_id not in self._spawned:
            self._spawned[call_id] = name
            self._recorder.subagent(name, running=True)
        return name

    def _on_subagent_update(self, update: Json) -> None:
        name = _native_id(update["sessionId"])
        self.subagent_sessions[name] = update["sessionId"]
        running = can_cancel = None
        if state := update.get("state"):
            running = state["state"] in ("running", "requires_action")
        if "capabilities" in update:
            can_cancel = (update["capabilities"] or {}).get("cancel") is not None
        self._recorder.subagent(name, running, can_cancel)


def _native_id(session_id: str) -> str:
    """Codex calls a subagent "ROOT:subagent:THREAD"."""
    return session_id.rpartition(":subagent:")[2]


def usage_of(answer: Json) -> Usage | None:
    """A turn's token usage, from the response to `session/prompt`.

    Agents differ on whether `inputTokens` includes the cached tokens. If it does, the total is
    too small to hold both.
    """
    reported = answer.get("usage")
    if not isinstance(reported, dict):
        return None
    counts = {name: value for name, value in reported.items() if isinstance(value, int)}
    input_tokens, output = counts.get("inputTokens", 0), counts.get("outputTokens", 0)
    read, written = counts.get("cachedReadTokens", 0), counts.get("cachedWriteTokens", 0)
    sum_of_parts = input_tokens + read + written + output
    total, thought = counts.get("totalTokens", sum_of_parts), counts.get("thoughtTokens", 0)
    includes_cache = total != sum_of_parts + thought and (
        total < sum_of_parts or total == input_tokens + output + thought
    )
    uncached = max(input_tokens - read - written, 0) if includes_cache else input_tokens
    thought_is_separate = total == uncached + read + written + output + thought
    return Usage(
        key=secrets.token_hex(8),
        time=now(),
        input=uncached,
        cache_read=read,
        cache_write=written,
        output=output + thought if thought_is_separate else output,
    )
