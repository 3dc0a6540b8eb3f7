"""Rollout records in the shapes that Codex writes."""

import json

from tests.support.stores import append

TIME = "2026-06-03T09:00:00.000Z"


def timed_id(moment):
    return f"019e8cb6-{moment:04x}-7000-8000-000000000000"


THREAD = timed_id(10)


def record(stream, **payload):
    return {"timestamp": TIME, "type": stream, "payload": payload}


def item(form, **fields):
    return record("response_item", type=form, **fields)


def event(form, **fields):
    return record("event_msg", type=form, **fields)


def completed(form, **fields):
    return event("item_completed", item={"type": form, **fields})


def header(thread=THREAD, **fields):
    return record("session_meta", **{"id": thread, "timestamp": TIME, "cwd": "/harbour"} | fields)


def message(role, *texts, **fields):
    return item("message", role=role, content=[{"text": text} for text in texts], **fields)


def figures(sent, cached, output):
    return {"input_tokens": sent, "cached_input_tokens": cached, "output_tokens": output}


def token_count(total, last):
    info = {"total_token_usage": figures(*total), "last_token_usage": figures(*last)}
    return event("token_count", info=info)


def call(name, call_id="c1", **arguments):
    return item("function_call", name=name, arguments=json.dumps(arguments), call_id=call_id)


def output(body, call_id="c1"):
    return item("function_call_output", call_id=call_id, output=body)


def exchange(prompt, reply):
    return [
        message("user", prompt),
        event("user_message", message=prompt),
        event("agent_message", message=reply),
        message("assistant", reply),
    ]


def turn(moment, prompt, reply, *rest):
    started = event("task_started", turn_id=timed_id(moment))
    return [started, *exchange(prompt, reply), *rest, event("task_complete")]


def numbered(records, first=0):
    return [each | {"ordinal": ordinal} for ordinal, each in enumerate(records, first)]


def write(yard, *records, thread=THREAD, day="03"):
    name = f"rollout-2026-06-{day}T09-00-00-{thread}.jsonl"
    return append(yard.home / ".codex/sessions/2026/06" / day / name, *records)
