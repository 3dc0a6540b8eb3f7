"""Records in the shapes that Qwen Code writes."""

from tests.support.stores import append

SESSION = "aaaaaaaa-0000-4000-8000-000000000000"
USAGE = {"promptTokenCount": 100, "cachedContentTokenCount": 40, "candidatesTokenCount": 5}


def record(form, uuid, parent=None, **fields):
    envelope = {"sessionId": SESSION, "timestamp": "2026-06-03T09:00:00.000Z", "cwd": "/mill"}
    return {"uuid": uuid, "parentUuid": parent, "type": form, **envelope, **fields}


def user(uuid, text, parent=None, **fields):
    return record("user", uuid, parent, message={"parts": [{"text": text}]}, **fields)


def assistant(uuid, *parts, usage=USAGE):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return record("assistant", uuid, message={"parts": parts}, usageMetadata=usage)


def call(name, **arguments):
    return {"functionCall": {"id": "c1", "name": name, "args": arguments}}


def result(name, output, **outcome):
    part = {"functionResponse": {"id": "c1", "name": name, "response": {"output": output}}}
    return record("tool_result", "r1", message={"parts": [part]}, toolCallResult=outcome)


def system(subtype, parent=None, **payload):
    return record("system", subtype, parent, subtype=subtype, systemPayload=payload)


def telemetry(name, prompt_id=f"{SESSION}########1", **fields):
    event = {"event.name": f"qwen-code.{name}", "prompt_id": prompt_id, **fields}
    return system("ui_telemetry", uiEvent=event)


def write(yard, *records, place=f"chats/{SESSION}.jsonl"):
    return append(yard.home / ".qwen/projects/-mill" / place, *records)
