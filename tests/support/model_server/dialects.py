"""The four model APIs: parsing a request, and writing a reply whole or streamed."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.model_server.conversation import Item, Request, Tool, new_id, texts

INPUT_TOKENS = 1000  # includes CACHED_TOKENS
CACHED_TOKENS = 200
OUTPUT_TOKENS = 50
ROLES = {"user": "user", "assistant": "assistant"}  # any other role counts as system

# ---- Anthropic Messages ----


def parse_anthropic(body):
    request = Request(body.get("model", ""), [Item("system", t) for t in texts(body.get("system"))])
    request.tools = [Tool(t["name"], t.get("input_schema", {})) for t in body.get("tools", [])]
    for message in body["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "text":
                request.items.append(Item(message["role"], block["text"]))
            elif block["type"] == "tool_result":
                request.items.append(Item("result", "\n".join(texts(block.get("content")))))
    return request


def whole_anthropic(request, reply):
    content = [{"type": "text", "text": reply.text}] if reply.chunks else []
    if call := reply.call:
        content.append(
            {"type": "tool_use", "id": call.id, "name": call.tool.name, "input": call.args}
        )
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": content,
        "stop_reason": "tool_use" if reply.call else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "cache_creation_input_tokens": 0,
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def stream_anthropic(request, reply):
    def event(name, **data):
        return name, {"type": name, **data}

    whole = whole_anthropic(request, reply)
    opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield event("message_start", message=whole | opening)
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            yield event("content_block_start", index=index, content_block=block | {"text": ""})
            for text in reply.stream():
                yield event(
                    "content_block_delta", index=index, delta={"type": "text_delta", "text": text}
                )
        else:
            yield event("content_block_start", index=index, content_block=block | {"input": {}})
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield event("content_block_delta", index=index, delta=delta)
        yield event("content_block_stop", index=index)
    yield event("message_delta", delta={"stop_reason": whole["stop_reason"]}, usage=whole["usage"])
    yield event("message_stop")


# ---- OpenAI chat completions ----


def parse_chat(body):
    request = Request(body.get("model", ""))
    request.tools = [
        Tool(t["function"]["name"], t["function"].get("parameters", {}))
        for t in body.get("tools", [])
    ]
    for message in body["messages"]:
        parts = texts(message.get("content"))
        if message["role"] == "tool":
            request.items.append(Item("result", "\n".join(parts)))
        else:
            # goose joins a prompt that got no answer to the next, each followed by its context.
            parts = [each for text in parts for each in text.split("</turn-context>\n")]
            request.items += [Item(ROLES.get(message["role"], "system"), text) for text in parts]
    return request


def whole_chat(request, reply):
    message = {"role": "assistant", "content": reply.text}
    if call := reply.call:
        function = {"name": call.tool.name, "arguments": json.dumps(call.args)}
        message["tool_calls"] = [
            {"index": 0, "id": call.id, "type": "function", "function": function}
        ]
    return {
        "id": new_id("chatcmpl"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request.model,
        "choices": [
            {
                "index": 0,
                "message": message,
                "finish_reason": "tool_calls" if reply.call else "stop",
            }
        ],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def stream_chat(request, reply):
    whole = whole_chat(request, reply)
    choice = whole["choices"][0]

    def chunk(delta, finish=None):
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        usage = whole["usage"] if finish else None
        return None, whole | {"object": "chat.completion.chunk", "choices": choices, "usage": usage}

    yield chunk({"role": "assistant", "content": ""})
    for text in reply.stream():
        yield chunk({"content": text})
    if reply.call:
        yield chunk({"tool_calls": choice["message"]["tool_calls"]})
    yield chunk({}, choice["finish_reason"])
    yield None, "[DONE]"


# ---- OpenAI Responses ----


def parse_responses(body):
    request = Request(body.get("model", ""))
    specs = list(body.get("tools", []))
    given = body["input"]
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for item in items:
        kind = item.get("type", "message")
        if kind == "additional_tools":
            specs += item["tools"]
        elif kind in ("function_call_output", "custom_tool_call_output"):
            request.items.append(Item("result", "\n".join(texts(item["output"]))))
        elif kind == "agent_message":
            # a Codex subagent's task, which the real service would have encrypted
            request.items += [
                Item("user", p["encrypted_content"])
                for p in item["content"]
                if "encrypted_content" in p
            ]
        elif kind == "message":
            request.items += [
                Item(ROLES.get(item["role"], "system"), text) for text in texts(item.get("content"))
            ]
    if "format" in body.get("text", {}):
        return request  # Codex asks for a title with all its tools on offer; none may be used
    for spec in specs:
        namespace = spec["name"] if spec["type"] == "namespace" else None
        for tool in spec["tools"] if namespace else [spec]:
            if tool["type"] in ("function", "custom"):
                freeform = tool["type"] == "custom"
                request.tools.append(
                    Tool(tool["name"], tool.get("parameters", {}), namespace, freeform)
                )
    return request


def whole_responses(request, reply):
    output = []
    if reply.chunks:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append(
            {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
        )
    if call := reply.call:
        item = {"call_id": call.id, "name": call.tool.name}
        if call.tool.namespace:
            item["namespace"] = call.tool.namespace
        if call.tool.freeform:
            output.append(
                item
                | {"type": "custom_tool_call", "id": new_id("ctc"), "input": call.args["input"]}
            )
        else:
            output.append(
                item
                | {"type": "function_call", "id": new_id("fc"), "arguments": json.dumps(call.args)}
            )
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "completed",
        "output": output,
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def stream_responses(request, reply):
    def event(name, **data):
        return f"response.{name}", {"type": f"response.{name}", **data}

    whole = whole_responses(request, reply)
    yield event("created", response=whole | {"status": "in_progress", "output": [], "usage": None})
    for index, item in enumerate(whole["output"]):
        if item["type"] == "message":
            yield event("output_item.added", output_index=index, item=item | {"content": []})
            for text in reply.stream():
                yield event(
                    "output_text.delta",
                    output_index=index,
                    item_id=item["id"],
                    content_index=0,
                    delta=text,
                )
        else:
            yield event("output_item.added", output_index=index, item=item)
        yield event("output_item.done", output_index=index, item=item)
    yield event("completed", response=whole)


# ---- Gemini generateContent ----


def parse_gemini(body):
    request = Request(
        "gemini", [Item("system", t) for t in texts(body.get("systemInstruction", {}).get("parts"))]
    )
    for group in body.get("tools", []):
        for tool in group.get("functionDeclarations", []):
            request.tools.append(
                Tool(tool["name"], tool.get("parametersJsonSchema") or tool.get("parameters", {}))
            )
    for message in body["contents"]:
        for part in message.get("parts", []):
            if "functionResponse" in part:
                request.items.append(
                    Item("result", json.dumps(part["functionResponse"].get("response")))
                )
            elif "text" in part:
                request.items.append(
                    Item("assistant" if message.get("role") == "model" else "user", part["text"])
                )
    return request


def gemini_chunk(parts, last):
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
    if not last:
        return {"candidates": [candidate]}
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return {"candidates": [candidate | {"finishReason": "STOP"}], "usageMetadata": usage}


def gemini_call(reply):
    return (
        [{"functionCall": {"name": reply.call.tool.name, "args": reply.call.args}}]
        if reply.call
        else []
    )


def whole_gemini(request, reply):
    return gemini_chunk([{"text": reply.text}, *gemini_call(reply)], last=True)


def stream_gemini(request, reply):
    for text in reply.stream():
        yield None, gemini_chunk([{"text": text}], last=False)
    yield None, gemini_chunk(gemini_call(reply) or [{"text": ""}], last=True)


@dataclass(frozen=True)
class Dialect:
    parse: Callable
    whole: Callable
    stream: Callable


DIALECTS = {  # by the end of the path
    "/messages": Dialect(parse_anthropic, whole_anthropic, stream_anthropic),
    "/chat/completions": Dialect(parse_chat, whole_chat, stream_chat),
    "/responses": Dialect(parse_responses, whole_responses, stream_responses),
    "enerateContent": Dialect(parse_gemini, whole_gemini, stream_gemini),
}
