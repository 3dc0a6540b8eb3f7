"""Find secrets in text by their shape, and by the name that they are assigned to.

Every pattern must take linear time: it opens with a literal, and either cannot fail after a
long run or cannot start again inside one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sessions_app.bundles.assignments import assigned_secrets


class Span(NamedTuple):
    start: int
    stop: int
    kind: str


def _word(prefix: str) -> str:
    """The prefix at the start of a word, which may follow an escape such as \\n or %20."""
    return rf"{prefix}(?:(?<![A-Za-z0-9_-]{prefix})|(?<=\\[nrt]{prefix})|(?<=%\w\w{prefix}))"


PRIVATE_KEY = "private key"
_KEY_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
_WHOLE_KEY = rf"(?:[^-]++|-(?!----))*+-{{5,6}}END {_KEY_LABEL}"
# Output is often cut short, and may have line numbers or diff marks before each line.
_CUT_KEY = r"(?:(?:\\[nr]|[\s→|:-]|\d{1,6}(?=[\s→|:])){1,24}+[A-Za-z0-9+/=]{8,}+)++"
_KEY_BODY_FOLLOWS = r"(?=[\r\n]|[\s\S]{0,120}?[A-Za-z0-9+/]{20})"
_MIXED = r"(?=[\w-]{0,40}?(?:\d|[a-z][A-Z]))"

# Where a pattern has a group, only that is the secret.
_SHAPES = [
    (kind, re.compile(pattern, re.ASCII))
    for kind, pattern in (
        (PRIVATE_KEY, f"-----BEGIN {_KEY_LABEL}{_KEY_BODY_FOLLOWS}(?:{_WHOLE_KEY}|{_CUT_KEY})"),
        (PRIVATE_KEY, r"AGE-SECRET-KEY-1[A-Z0-9]{20,}"),
        ("model provider key", r"sk-(?:ant-[a-z]{3,5}\d\d|proj|svcacct|or-v1)-[\w-]{12,}"),
        ("model provider key", rf"{_word('sk-')}(?:{_MIXED}[\w-]{{20,}}|[A-Za-z]{{32,}})"),
        ("model provider key", rf"{_word('xai-')}[A-Za-z0-9]{{32,}}"),
        ("model provider key", r"gsk_[A-Za-z0-9]{32,}"),
        ("model provider key", r"pplx-[A-Za-z0-9]{32,}"),
        ("model provider key", r"r8_[A-Za-z0-9]{32,}"),
        ("Hugging Face token", r"hf_[A-Za-z0-9]{30,}"),
        ("GitHub token", r"gh[pousr]_[A-Za-z0-9]{20,}"),
        ("GitHub token", r"github_pat_\w{20,}"),
        ("GitLab token", r"gl(?:pat|ptt|dt|rt|cbt|oas)-[\w-]{20,}(?:\.\w\w\.\w{9})?"),
        ("AWS key", r"A(?:KIA|SIA|BIA|CCA)[A-Z0-9]{16,}"),
        ("Google key", r"AIza[\w-]{30,}"),
        ("Google key", r"GOCSPX-[\w-]{20,}"),
        ("Google token", r"ya29\.[\w.-]{20,}"),
        ("Slack token", r"x(?:ox[a-z]|app)-\d[\w-]{10,}"),
        ("webhook", r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{16,})"),
        ("webhook", r"\.com/api/webhooks/\d{1,24}/([\w-]{20,})"),
        ("Stripe key", r"sk_(?:live|test)_(?<![a-z]sk_...._)[A-Za-z0-9]{16,}"),
        ("Stripe key", r"rk_(?:live|test)_(?<![a-z]rk_...._)[A-Za-z0-9]{16,}"),
        ("Stripe key", r"whsec_[A-Za-z0-9+/]{20,}"),
        ("npm token", r"npm_[A-Za-z0-9]{30,}"),
        ("PyPI token", r"pypi-Ag[\w-]{20,}"),
        ("Docker token", r"dckr_pat_[\w-]{20,}"),
        ("SendGrid key", r"SG\.[\w-]{16,32}+\.[\w-]{16,}"),
        ("Twilio key", rf"{_word('SK')}[0-9a-f]{{32}}\b"),
        ("DigitalOcean token", r"do[opr]_v1_[0-9a-f]{32,}"),
        ("Shopify token", r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}"),
        ("Vault token", r"hv[sb]\.[\w-]{24,}"),
        ("Linear key", r"lin_api_[A-Za-z0-9]{32,}"),
        ("Atlassian token", r"ATATT3[\w=-]{32,}"),
        ("Telegram token", r":(?<=\d{8}:)(AA[\w-]{32,})"),
        ("Sessionyard token", r"sy1_[\w-]{32,}"),
        ("JSON web token", rf"{_word('eyJ')}[\w-]{{8,}}+\.[\w-]{{8,}}+(?:\.[\w-]++)*+"),
        ("password in a URL", r"://[^\s:/\"'<>]{0,256}+:(?![$%<{]|\d+[?#])([^\s/\"'<>]{1,256})@"),
        ("password in a command", r" (?:-u|--user) [\"']?[\w.@-]{1,64}+:(?![$\d])([^\s\"']{6,})"),
        ("cookie", r"ookie: ([\w.-]{1,64}+=[\w.%+/=-]{12,}+(?:; ?[\w.-]{1,64}+=[\w.%+/=-]++)*+)"),
        ("authorization header", rf"Bearer {_MIXED}([\w.~+/=-]{{16,}})"),
        (
            "authorization header",
            r"uthorization\\?[\"']?[:=] ?\\?[\"']?(?i:bearer|basic|token) ([\w.~+/=-]{8,})",
        ),
    )
]

ASSIGNED = "assigned secret"


def find_secrets(text: str) -> Iterator[Span]:
    """Spans in no order; they may overlap."""
    for kind, pattern in _SHAPES:
        if first := pattern.search(text):  # far cheaper than an iterator that finds nothing
            for found in pattern.finditer(text, first.start()):
                yield Span(*found.span(pattern.groups), kind)
    for start, stop in assigned_secrets(text):
        yield Span(start, stop, ASSIGNED)
