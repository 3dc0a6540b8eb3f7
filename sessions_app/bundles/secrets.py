"""Find secrets in text, by their shape or by the name that they are assigned to.

Every pattern must take linear time: it opens with a literal, and either cannot fail after a
long run or cannot start again inside one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple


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
        ("authorization header", rf"Bearer {_MIXED}([\w.~+/=-]{{16,}})"),
        (
            "authorization header",
            r"uthorization\\?[\"']?[:=] ?\\?[\"']?(?i:bearer|basic|token) ([\w.~+/=-]{8,})",
        ),
    )
]

_PASSWORD = r"pass(?:word|wd|phrase)|(?<=[_.-])(?:pass|pwd)|secret"
_KEY = r"(?:api|access|secret|private|account|signing|encryption|master|license)[_-]?key"
_NAME = (
    rf"(?:(?P<password>{_PASSWORD})|{_KEY}|token|credentials?|(?<![a-z])auth|(?-i:(?<=_)KEY))"
    r"(?:[_-](?:\d{1,3}|base|data|value|prod|live|dev|test|staging))?"
)
_SECRET_NAME = re.compile(rf"{_NAME}\Z", re.ASCII | re.IGNORECASE)
_ASSIGNMENT = re.compile(
    rf"(?=[acelmpstk])(?P<name>{_NAME})"
    r"(?:\\?[\"']\]?)?(?:: ?(?:str|string)(?= =))?"
    r"(?P<sign>[ \t]{0,16}+(?::=|=>|=(?!=)|:)[ \t]{0,16}+| )"
    r"(?=\\?(?P<quote>[\"'])(?P<quoted>(?:(?!\\?(?P=quote))[^\n]){1,1024}+)"
    r"|(?P<bare>[^\s\"'`\\,;&(){}\[\]<>]{1,64}+))",
    re.ASCII | re.IGNORECASE,
)
_BARE_VALUE = re.compile(r"[^\s\"'`\\,;&(){}\[\]<>]++")
_OPTION_NAME = re.compile(r"--[\w-]*\Z")
_PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*\Z|\$[a-z_]+\Z|[<{%\[~]|\.{0,2}/[a-z.]+/|--|https?://|\W+\Z|x+\Z"
    r"|(?i:true|false|null|none|nil|undefined|password|secret|token|string|required|optional)\Z"
)
# Names in code: dotted, or of several words with few digits.
_CODE = re.compile(
    r"[A-Za-z_]+\d?(?:(?:\??\.|::|->)[A-Za-z_]+\d{0,3})+[!.:]?\Z|_*[a-z]+\d?(?:_[a-z]+\d{0,3})+\Z"
    r"|[A-Z]+\d?(?:_[A-Z]+\d{0,3})+\Z|(?i:[a-z]*(?:token|password|secret|key)\d?)\Z"
)


def find_secrets(text: str) -> Iterator[Span]:
    """Spans in no order; they may overlap."""
    for kind, pattern in _SHAPES:
        if first := pattern.search(text):
            for found in pattern.finditer(text, first.start()):
                yield Span(*found.span(pattern.groups), kind)
    yield from _assigned(text)


def is_secret_member(name: str, value: str) -> bool:
    """Whether a member of a JSON object is a secret under a telling name."""
    found = _SECRET_NAME.search(name, max(0, len(name) - 40))
    return found is not None and _is_secret_literal(found, value)


def _assigned(text: str) -> Iterator[Span]:
    position = 0
    while found := _ASSIGNMENT.search(text, position):
        position = found.end()
        if found["sign"] == " " and not _OPTION_NAME.search(
            text, max(0, found.start() - 32), found.start()
        ):
            continue
        if found["quoted"] and _is_secret_literal(found, found["quoted"]):
            position = found.end("quoted")
            yield Span(found.start("quoted"), position, "assigned secret")
        elif found["bare"] and _is_secret_word(
            found, text[found.end("bare") : found.end("bare") + 1]
        ):
            whole = _BARE_VALUE.match(text, found.start("bare"))
            assert whole is not None
            position = whole.end()
            yield Span(whole.start(), position, "assigned secret")


def _is_secret_literal(name: re.Match[str], value: str) -> bool:
    if len(value) < 4 or _PLACEHOLDER.match(value) or value[0] in " ,)" or value[-1] in " :":
        return False
    if name["password"]:
        return not value.isupper() or "_" not in value
    return " " not in value and _looks_random(value) and not _CODE.match(value)


def _is_secret_word(found: re.Match[str], following: str) -> bool:
    """A value without quotes is most often code: a variable, a type or a call."""
    value = found["bare"]
    if len(value) < 4 or following in ("(", "[", "<") or _PLACEHOLDER.match(value):
        return False
    in_environment = found["name"].isupper() and found["sign"] == "="
    if in_environment and (found["password"] or len(value) >= 8):
        return following not in (",", ")") or not _CODE.match(value)
    if _CODE.match(value):
        return False
    if not found["password"]:
        return _looks_random(value)
    ends_setting = found["sign"] in (": ", "=") and following in ("", "\n", "\r", "&", ";")
    return not value.isalpha() or (ends_setting and len(value) >= 8 and value.islower())


def _looks_random(value: str) -> bool:
    has_digit = any(map(str.isdigit, value))
    return len(value) >= 24 or (len(value) >= 8 and has_digit and not value.isdigit())
