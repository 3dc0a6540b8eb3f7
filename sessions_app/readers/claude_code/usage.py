"""Token usage and per-use fees in a Claude Code record."""

from sessions_app.core.entries import Json
from sessions_app.core.items import Usage
from sessions_app.core.records import milliseconds
from sessions_app.readers.claude_code.content import SYNTHETIC_MODEL
from sessions_app.readers.fields import amount, count, mapping, objects, text
from sessions_app.readers.formats import anthropic

_UNIQUE_ID_LENGTH = 20  # proxies number their responses from 1 in every session


def model_calls(record: Json) -> list[Usage]:
    """The calls made inside a response, and last the response itself.

    Each block's line repeats its response's usage; the last one replaces the others.
    """
    message = record["message"]
    counts, model = mapping(message.get("usage")), text(message.get("model"))
    if not counts or model == SYNTHETIC_MODEL:
        return []
    key = text(message.get("id")) or text(record.get("requestId")) or text(record.get("uuid"))
    calls = [
        _call(record, key, f"/{number}", text(inner.get("model")) or model, inner)
        for number, inner in enumerate(objects(counts.get("iterations")))
        if _is_billed_separately(inner, counts)
    ]
    response = _call(record, key, "", model, counts)
    response.cost = amount(record.get("costUSD"))
    response.web_searches = count(mapping(counts.get("server_tool_use")).get("web_search_requests"))
    response.outside_context = _is_sum(counts)
    calls.append(response)
    for call in calls:
        call.us_only = counts.get("inference_geo") == "us"
        if counts.get("speed") == "fast" and call.model == model:
            call.service_tier = "fast"
    return calls


def search_fees(record: Json, model: str) -> list[Usage]:
    """WebSearch runs in an unrecorded side call; its result tells how often it searched."""
    details = mapping(record.get("toolUseResult"))
    if "query" not in details and "searchCount" not in details:
        return []
    answered = sum("tool_use_id" in each for each in objects(details.get("results")))
    fee = _call(record, text(record.get("uuid")), "/searches", model, {})
    fee.web_searches = count(details.get("searchCount", answered))
    return [fee] if fee.web_searches else []


def _is_sum(counts: Json) -> bool:
    """A response that went on after a server's tool adds up the input of each of its passes."""
    passes = [each for each in objects(counts.get("iterations")) if each.get("type") == "message"]
    return len(passes) > 1 and passes[-1].get("output_tokens") != counts.get("output_tokens")


def _is_billed_separately(iteration: Json, counts: Json) -> bool:
    """A response's own counts omit advisor calls, compactions and attempts before a fallback."""
    if iteration.get("type") in (None, "fallback_message"):
        return False
    if iteration["type"] != "message":
        return True
    last = mapping(counts["iterations"][-1])
    covers_last_only = last.get("output_tokens") == counts.get("output_tokens")
    was_retried = last.get("type") == "fallback_message" and covers_last_only
    return was_retried and count(iteration.get("output_tokens")) > 0


def _call(record: Json, key: str, suffix: str, model: str, counts: Json) -> Usage:
    uuid = text(record.get("uuid"))
    origin = key if len(key) >= _UNIQUE_ID_LENGTH else uuid and f"{key} {uuid}"
    call = anthropic.usage(counts, key + suffix, model)
    call.time, call.origin = milliseconds(record.get("timestamp")), origin and origin + suffix
    call.copied, call.outside_context = "forkedFrom" in record, bool(suffix)
    return call
