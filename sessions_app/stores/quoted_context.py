"""Background that Sessionyard puts before a prompt, quoted so that it is not taken for the task."""

MARKER = "> [Background from Sessionyard. It is not your task; the task follows the quotation.]"


def quote_context(context: str, prompt: str) -> str:
    if not context:
        return prompt
    quoted = "".join(f"> {line}\n" for line in context.splitlines())
    return f"{MARKER}\n{quoted}\n{prompt}"


def split_quoted_context(text: str) -> tuple[str, str]:
    """The background, still quoted, and the prompt. Most texts have no background."""
    if not text.startswith(MARKER):
        return "", text
    context, _, prompt = text.partition("\n\n")
    return context, prompt
