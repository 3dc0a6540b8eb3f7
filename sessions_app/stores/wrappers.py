"""The tags in which programs and other agents wrap what they send under the user's role.

Agents copy these from each other, and plugins bring them to any agent, so all readers share them.
"""

import re

TAGS = (
    r"system[-_]reminder|task[-_]notification|(?:sub)?agent[-_](?:notification|message)"
    r"|teammate[-_]message|team_[a-z0-9_]{1,60}|cross[-_]session[-_]message|coordinator-relay"
    r"|channel(?= source=)|slack-ping|remote-review(?:-progress)?"
)
_OPENING = re.compile(rf"\s*<({TAGS})(?: [^<>]{{0,500}})?>")


def is_wrapped(text: str) -> bool:
    """Whether the text begins and ends in such a tag. One that quotes a tag was typed."""
    opening = _OPENING.match(text)
    return opening is not None and text.rstrip().endswith(f"</{opening[1]}>")
