"""OpenAI's two forms: chat messages, and the items of its Responses API."""

from collections.abc import Iterator

from sessions_app.core import tool_calls
from sessions_app.core.entries import Entry, Image, Json, Kind
from sessions_app.core.items import Usage
from sessions_app.core.tool_calls import ToolNames
from sessions_app.readers.fields import count, inline_image, mapping, objects, text, user_entries

FORMAT_VERSION = 1  # part of its readers' versions: raise it when a change here alters results


def entries(item: Json, names: ToolNames | None = None) -> Iterator[Entry]:
    """A chat message or an item. System and developer messages are left out."""
    form, role, content = item.get("type"), item.get("role"), item.get("content")
    if form == "reasoning":
        yield from reasoning(item)
    elif form in ("function_call", "custom_tool_call"):
        yield _call(item, text(item.get("call_id")), names)
    elif form in ("function_call_output", "custom_tool_call_output"):
        yield _result(item.get("output"), item.get("call_id"))
    elif role == "tool":
        yield _result(content, item.get("tool_call_id"))
    elif role == "user":
        yield from user_entries(*part_texts(content), images=_images_in(content))
    elif role == "assistant":
        thoughts = text(item.get("reasoning_content")) or text(item.get("reasoning"))
        for kind, body in ((Kind.THINKING, thoughts), (Kind.REPLY, "".join(part_texts(content)))):
            if body.strip():
                yield Entry(kind, body)
        for call in objects(item.get("tool_calls")):
            yield _call(mapping(call.get("function")), text(call.get("id")), names)


def part_texts(content: object) -> list[str]:
    """Content is a string or a list of parts."""
    parts = [content] if isinstance(content, str) else [p.get("text") for p in objects(content)]
    return [part for part in parts if isinstance(part, str) and part]


def images(urls: object) -> list[Image]:
    return list(filter(None, map(inline_image, urls if isinstance(urls, list) else ())))


def reasoning(item: Json) -> list[Entry]:
    thoughts = "\n\n".join(part_texts(item.get("summary")) + part_texts(item.get("content")))
    return [Entry(Kind.THINKING, thoughts)] if thoughts else []


def usage(counts: Json, key: str = "", model: str = "") -> Usage:
    """The input includes the cache, except from gateways that pass on Anthropic's figures."""
    sent = count(counts.get("prompt_tokens") or counts.get("input_tokens"))
    details = mapping(counts.get("prompt_tokens_details") or counts.get("input_tokens_details"))
    read = count(counts.get("cache_read_input_tokens") or details.get("cached_tokens"))
    written = count(counts.get("cache_creation_input_tokens"))
    return Usage(
        key,
        model,
        input=sent - read - written if sent >= read + written else sent,
        cache_read=read,
        cache_write=written,
        output=count(counts.get("completion_tokens") or counts.get("output_tokens")),
    )


def _images_in(content: object) -> list[Image]:
    urls = (part.get("image_url") for part in objects(content))
    return images([mapping(url).get("url", url) for url in urls])


def _call(function: Json, call_id: str, names: ToolNames | None) -> Entry:
    arguments = function.get("arguments", function.get("input"))
    return tool_calls.call(text(function.get("name")), arguments, call_id, names=names)


def _result(output: object, call_id: object) -> Entry:
    body = "\n".join(part_texts(output))
    return Entry(Kind.RESULT, body, call_id=text(call_id), images=_images_in(output))
