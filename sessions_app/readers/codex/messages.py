"""Codex's messages: typed prompts, model replies and injected context."""

import re

from sessions_app.core import records
from sessions_app.core.entries import Entry, Image, Json, Kind
from sessions_app.readers.fields import mapping, objects, split_injected, text
from sessions_app.readers.formats.openai import images, part_texts

ENCRYPTED = "(Codex stores this message encrypted.)"
_INJECTED = re.compile(
    r"\s*(?:# AGENTS\.md instructions"
    r"|<(?:environment_context|user_instructions|recommended_plugins|turn_aborted|skill"
    r"|user_shell_command|subagent_notification|user_action|hook_prompt|goal_context)[ >]"
    r"|Warning: (?:apply_patch was requested|The maximum number of unified exec|Your account was))"
)
_ELEMENT = re.compile(r"\s*<([a-z][\w-]{0,60})[ >]")
_IMAGE_LABEL = re.compile(r"</?image(?: [^<>]{0,2000})?>")
# The IDE and the desktop app put their state before the prompt, in headed sections or elements.
_APP_CONTEXT = re.compile(
    r"\s*(?:# (?:Context from my IDE setup|Files mentioned by the user|In app browser"
    r"|Selected text|(?:Diff|Browser) comments|Review findings):|<[a-z][\w-]{0,60}[ >])"
)
_REQUEST_HEADING = re.compile(r"## My request(?: for Codex)?:")
_SUMMARY_PREFACE = "Another language model started to solve this problem"
_FERNET_TOKEN = re.compile(r"gAAAA[\w=-]{60,}")


def message(item: Json) -> list[Entry]:
    """Developer messages are left out: they are the same in every session."""
    if item.get("role") == "user":
        return _user_item(item)
    if item.get("role") != "assistant":
        return []
    body = part_texts(item.get("content"))
    if body and body[0].startswith('{"author":') and (relayed := records.decode(body[0].encode())):
        return inter_agent_message(relayed)
    return [entry for part in body for entry in reply(part)]


def reply(body: str) -> list[Entry]:
    body = body.partition("<oai-mem-citation>")[0]
    if "</proposed_plan>" in body:
        body = body.replace("<proposed_plan>", "").replace("</proposed_plan>", "")
    return [Entry(Kind.REPLY, body)] if body.strip() else []


def user_event(body: str, image_urls: object) -> list[Entry]:
    """An event marks text as typed, though early releases also sent one for injected text."""
    if _INJECTED.match(body) or _is_all_injected(body):
        return []
    return _prompt([body], images(image_urls))


def _is_all_injected(body: str) -> bool:
    injected, typed = split_injected(body)
    return bool(injected) and not typed


def _user_item(item: Json) -> list[Entry]:
    content = item.get("content")
    parts = [{"text": content}] if isinstance(content, str) else objects(content)
    kinds = mapping(item.get("internal_chat_message_metadata_passthrough")).get(
        "content_item_kinds"
    )
    if not isinstance(kinds, list) or len(kinds) != len(parts):
        kinds = [""] * len(parts)
    typed, injected = [], []
    for part, kind in zip(parts, kinds, strict=True):
        body = text(part.get("text"))
        if not body or _IMAGE_LABEL.fullmatch(body):
            continue
        if _is_injected(body, text(kind)):
            injected.append(Entry(Kind.CONTEXT, body))
        else:
            typed.append(body)
    return injected + _prompt(typed, images([part.get("image_url") for part in parts]))


def _is_injected(body: str, kind: str) -> bool:
    if _is_all_injected(body):
        return True
    if "." in kind:
        return not kind.startswith("user.")
    element = _ELEMENT.match(split_injected(body)[1])
    return bool(_INJECTED.match(body) or (element and body.rstrip().endswith(f"</{element[1]}>")))


def _prompt(typed: list[str], attached: list[Image]) -> list[Entry]:
    body, found = "\n".join(typed), []
    if _APP_CONTEXT.match(body) and (headings := list(_REQUEST_HEADING.finditer(body))):
        context, request = body[: headings[-1].start()], body[headings[-1].end() :]
        body, found = request.strip(), [Entry(Kind.CONTEXT, context.strip())]
    injected, body = split_injected(body)
    if injected:
        found.append(Entry(Kind.CONTEXT, injected))
    if body.strip() or attached:
        found.append(Entry(Kind.PROMPT, body, images=attached))
    return found


def inter_agent_message(item: Json) -> list[Entry]:
    """A task is its recipient's prompt. A report or a peer's message is context."""
    heading, separator, body = "".join(part_texts(item.get("content"))).partition("\nPayload:\n")
    if not separator:
        heading, body = "", heading
    for part in (item, *objects(item.get("content"))):
        encrypted = text(part.get("encrypted_content"))
        body += ENCRYPTED if _FERNET_TOKEN.fullmatch(encrypted) else encrypted
    author, recipient = text(item.get("author")), text(item.get("recipient"))
    is_from_ancestor = not (author and recipient) or recipient.startswith(f"{author}/")
    starts_turn = item.get("trigger_turn") is True and is_from_ancestor
    if heading.startswith("Message Type: NEW_TASK") or starts_turn:
        return [Entry(Kind.PROMPT, body)]
    return [Entry(Kind.CONTEXT, f"Message from {author}\n\n{body}")]


def compaction(payload: Json) -> list[Entry]:
    summary = text(payload.get("message"))
    if summary.startswith(_SUMMARY_PREFACE):
        summary = summary.partition("\n")[2]
    return [Entry(Kind.COMPACTION, summary)]


def error(details: Json) -> list[Entry]:
    """The message is often the provider's whole response."""
    body = text(details.get("message"))
    response = records.decode(body.encode()) or {}
    body = text(mapping(response.get("error")).get("message") or response.get("detail")) or body
    return [Entry(Kind.ERROR, body)] if body else []
