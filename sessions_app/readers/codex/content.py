"""The entries of one rollout record."""

from collections.abc import Callable

from sessions_app.core.entries import Entry, Json, Kind
from sessions_app.core.text import counted
from sessions_app.readers.codex import calls, messages
from sessions_app.readers.fields import count, mapping, objects, text, with_time
from sessions_app.readers.formats import openai

Parser = Callable[[Json], list[Entry]]


def unpack(record: Json) -> tuple[str, str, Json]:
    """A record's stream, type and body. The earliest releases wrote no envelope."""
    stream = text(record.get("type"))
    if "payload" not in record:
        if stream:
            return ("response_item" if stream in _ITEMS else stream), stream, record
        stream = "session_meta" if "id" in record else text(record.get("record_type"))
        return stream, stream, record
    body = record["payload"]
    if not isinstance(body, dict):
        raise TypeError("the payload is not an object")
    if stream == "event_msg" and body.get("type") == "item_completed":
        body = mapping(body.get("item"))
    has_subtypes = stream in ("response_item", "event_msg")
    return stream, text(body.get("type")) if has_subtypes else stream, body


def entries(record: Json) -> list[Entry]:
    stream, type_name, body = unpack(record)
    parse = _STREAMS.get(stream, _RECORDS).get(type_name)
    return with_time(parse(body), record.get("timestamp")) if parse else []


def is_known(stream: str, type_name: str) -> bool:
    return type_name in _STREAMS.get(stream, _RECORDS) or type_name in _IGNORED_TYPES


def _user_message(item: Json) -> list[Entry]:
    content = item.get("content")
    urls = [part.get("image_url") for part in objects(content)]
    return messages.user_event("\n".join(openai.part_texts(content)), urls)


def _agent_message(item: Json) -> list[Entry]:
    parts = openai.part_texts(item.get("content", item.get("message")))
    return [entry for part in parts for entry in messages.reply(part)]


def _aborted(event: Json) -> list[Entry]:
    reason = text(event.get("reason"))
    return [Entry(Kind.INTERRUPTION, "" if reason == "interrupted" else reason.replace("_", " "))]


def _rolled_back(event: Json) -> list[Entry]:
    return [Entry(Kind.NOTICE, f"Rewound {counted(count(event.get('num_turns')), 'turn')}")]


def _review(event: Json) -> list[Entry]:
    """A review is asked for by a command, so there is no other prompt."""
    return [Entry(Kind.PROMPT, f"/review {text(event.get('user_facing_hint'))}".strip())]


def _fork_notice(meta: Json) -> list[Entry]:
    source = text(meta.get("forked_from_id"))
    if not (source and meta.get("history_base")):
        return []
    return [Entry(Kind.NOTICE, f"Forked from session {source}, which holds the earlier turns")]


_ITEMS: dict[str, Parser] = {
    "message": messages.message,
    "agent_message": messages.inter_agent_message,
    "reasoning": openai.reasoning,
    "function_call": calls.function_call,
    "custom_tool_call": calls.function_call,
    "local_shell_call": calls.shell_call,
    "web_search_call": calls.web_search,
    "image_generation_call": calls.image_generation,
    "tool_search_call": calls.tool_search,
    "tool_search_output": calls.tool_search_output,
    "function_call_output": calls.output,
    "custom_tool_call_output": calls.output,
    "local_shell_call_output": calls.output,
}
# Capitalised types are the items of a paginated rollout's `item_completed`.
_EVENTS: dict[str, Parser] = {
    "user_message": lambda event: messages.user_event(text(event["message"]), event.get("images")),
    "UserMessage": _user_message,
    "agent_message": _agent_message,
    "AgentMessage": _agent_message,
    "exec_command_end": calls.command_ended,
    "CommandExecution": calls.command_ended,
    "patch_apply_end": calls.patch_ended,
    "FileChange": calls.patch_ended,
    "entered_review_mode": _review,
    "EnteredReviewMode": _review,
    "error": messages.error,
    "task_complete": lambda event: messages.error(mapping(event.get("error"))),
    "turn_complete": lambda event: messages.error(mapping(event.get("error"))),
    "turn_aborted": _aborted,
    "thread_rolled_back": _rolled_back,
}
_RECORDS: dict[str, Parser] = {
    "session_meta": _fork_notice,
    "compacted": messages.compaction,
    "inter_agent_communication": messages.inter_agent_message,
}
_STREAMS = {"response_item": _ITEMS, "event_msg": _EVENTS}
# Bookkeeping, and events that repeat a response item.
_IGNORED_TYPES = frozenset(
    """state turn_context world_state token_usage_record inter_agent_communication_metadata
    additional_tools compaction compaction_summary context_compaction ghost_snapshot
    task_started turn_started token_count thread_settings_applied thread_name_updated
    thread_goal_updated agent_reasoning agent_reasoning_raw_content context_compacted
    exited_review_mode exec_command_begin patch_apply_begin mcp_tool_call_begin mcp_tool_call_end
    web_search_end image_generation_end view_image_tool_call sub_agent_activity undo_completed
    guardian_assessment dynamic_tool_call_request dynamic_tool_call_response collab_agent_spawn_end
    collab_agent_interaction_end collab_waiting_end collab_close_end collab_resume_end
    HookPrompt Plan Reasoning DynamicToolCall CollabAgentToolCall SubAgentActivity WebSearch
    ImageView Extension ImageGeneration ExitedReviewMode McpToolCall ContextCompaction
    """.split()  # noqa: SIM905
)
