"""Codex's messages: what a person typed, what the model said, and what Codex put in."""

import re

from sessions_app.core import records
from sessions_app.core.entries import Entry, Image, Json, Kind
from sessions_app.readers.fields import inline_image, is_wrapped, mapping, objects, text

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


def part_texts(content: object) -> list[str]:
    """Content is a string or a list of parts."""
    parts = [content] if isinstance(content, str) else [p.get("text") for p in objects(content)]
    return [part for part in parts if isinstance(part, str) and part]


def images(urls: object) -> list[Image]:
    return list(filter(None, map(inline_image, urls if isinstance(urls, list) else ())))


def message(item: Json) -> list[Entry]:
    """Developer messages are left out: they are the same in every session."""
    if item.get("role") == "user":
        return _user_item(item)
    if item.get("role") != "assistant":
        return []
    said = part_texts(item.get("content"))
    if said and said[0].startswith('{"author":') and (mail := records.decode(said[0].encode())):
        return mail_between_agents(mail)
    return [entry for part in said for entry in reply(part)]


def reply(said: str) -> list[Entry]:
    said = said.partition("<oai-mem-citation>")[0]
    if "</proposed_plan>" in said:
        said = said.replace("<proposed_plan>", "").replace("</proposed_plan>", "")
    return [Entry(Kind.REPLY, said)] if said.strip() else []


def reasoning(item: Json) -> list[Entry]:
    thoughts = "\n\n".join(part_texts(item.get("summary")) + part_texts(item.get("content")))
    return [Entry(Kind.THINKING, thoughts)] if thoughts else []


def user_event(said: str, image_urls: object) -> list[Entry]:
    """Codex's own word that a person sent this. Only early releases said so of injected text."""
    return [] if _INJECTED.match(said) or is_wrapped(said) else _prompt([said], images(image_urls))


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
        said = text(part.get("text"))
        if not said or _IMAGE_LABEL.fullmatch(said):
            continue
        if _is_injected(said, text(kind)):
            injected.append(Entry(Kind.CONTEXT, said))
        else:
            typed.append(said)
    return injected + _prompt(typed, images([part.get("image_url") for part in parts]))


def _is_injected(said: str, kind: str) -> bool:
    if is_wrapped(said):
        return True
    if "." in kind:
        return not kind.startswith("user.")
    element = _ELEMENT.match(said)
    return bool(_INJECTED.match(said) or (element and said.rstrip().endswith(f"</{element[1]}>")))


def _prompt(typed: list[str], attached: list[Image]) -> list[Entry]:
    said, found = "\n".join(typed), []
    if _APP_CONTEXT.match(said) and (headings := list(_REQUEST_HEADING.finditer(said))):
        context, request = said[: headings[-1].start()], said[headings[-1].end() :]
        said, found = request.strip(), [Entry(Kind.CONTEXT, context.strip())]
    if said.strip() or attached:
        found.append(Entry(Kind.PROMPT, said, images=attached))
    return found


def mail_between_agents(item: Json) -> list[Entry]:
    """A task is its recipient's prompt. A report or a peer's message is context."""
    heading, separator, body = "".join(part_texts(item.get("content"))).partition("\nPayload:\n")
    if not separator:
        heading, body = "", heading
    for part in (item, *objects(item.get("content"))):
        sealed = text(part.get("encrypted_content"))
        body += ENCRYPTED if _FERNET_TOKEN.fullmatch(sealed) else sealed
    author, recipient = text(item.get("author")), text(item.get("recipient"))
    is_from_above = not (author and recipient) or recipient.startswith(f"{author}/")
    starts_turn = item.get("trigger_turn") is True and is_from_above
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
    said = text(details.get("message"))
    response = records.decode(said.encode()) or {}
    said = text(mapping(response.get("error")).get("message") or response.get("detail")) or said
    return [Entry(Kind.ERROR, said)] if said else []
