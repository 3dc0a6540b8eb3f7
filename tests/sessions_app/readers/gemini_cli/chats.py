"""Chat records in the shapes that Gemini CLI writes."""

import hashlib
import json

from tests.support.stores import append

TIME = "2026-06-03T09:00:00.000Z"
CHAT = "aaaaaaaa-0000-4000-8000-000000000000"
DIRECTORY = "/home/dev/observatory"
HASH = hashlib.sha256(DIRECTORY.encode()).hexdigest()


def header(chat=CHAT, **fields):
    return {"sessionId": chat, "projectHash": HASH, "startTime": TIME, **fields}


def message(form, message_id, content, **fields):
    return {"id": message_id, "timestamp": TIME, "type": form, "content": content, **fields}


def user(message_id, *texts, **fields):
    return message("user", message_id, [{"text": text} for text in texts], **fields)


def model(message_id, content, **fields):
    counts = {"input": 100, "cached": 40, "output": 5, "thoughts": 2, "total": 107}
    return message("gemini", message_id, content, model="gemini-2.5-pro", tokens=counts) | fields


def response(name, output):
    return [{"functionResponse": {"id": "c1", "name": name, "response": {"output": output}}}]


def tool_call(name, arguments, output=None, **fields):
    finished = {} if output is None else {"status": "success", "result": response(name, output)}
    return {"id": "c1", "name": name, "args": arguments, "status": "scheduled"} | finished | fields


def chat_path(yard, suffix, project="observatory", minute="00", store=".gemini"):
    name = f"session-2026-06-03T09-{minute}-{CHAT[:8]}{suffix}"
    return yard.home / store / "tmp" / project / "chats" / name


def write_log(yard, *records, **where):
    return append(chat_path(yard, ".jsonl", **where), *records)


def write_document(yard, fields, *messages, **where):
    path = append(chat_path(yard, ".json", **where))
    path.write_text(json.dumps(fields | {"messages": messages}, indent=2))
    return path
