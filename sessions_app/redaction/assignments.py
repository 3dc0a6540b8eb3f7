"""Detect literals assigned to names such as `password` or `api_key`, but not mere code."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from sessions_app.redaction.values import Span, is_generated, is_placeholder

ASSIGNED = "assigned secret"

_PASSWORD = (
    r"pass(?:word|wd|phrase|code)|(?<=[_.-])(?:pass|pwd?)|(?<=;)pwd|(?-i:(?<=SSH)PASS)|secret"
    r"|(?<![a-z0-9])psk"
)
_KEY = (
    r"(?:api|access|secret|private|account|signing|encryption|master|license"
    r"|pre_?shared)[_ -]?key"
)
_METADATA_SUFFIX = r"KEY|FILE|PATH|DIR|UR[LI]|NAME|ID|TYPE|HEADER|ENV|VAR|PREFIX|ARN|ENDPOINT"
# A value under a `weak` name, or one with a `suffix`, must also look random.
_NAME = (
    rf"(?:(?P<password>{_PASSWORD})|(?P<key>{_KEY}|(?-i:(?<=_)TOKEN))"
    r"|(?P<weak>token|credentials?|(?<![a-z0-9])auth|(?-i:(?<=_)(?:KEY|PAT|SALT))|(?<=client-)key))"
    r"(?:[_-](?:\d{1,3}|base|data|value|prod|live|dev|test|staging)"
    rf"|(?P<suffix>(?-i:_(?!{_METADATA_SUFFIX})[A-Z0-9]{{1,16}})))?"
)
_SECRET_NAME = re.compile(rf"{_NAME}\Z", re.ASCII | re.IGNORECASE)
_NAME_CHARS = 40
_WORD_CHARACTER = r"[^\s\"'`\\,;&(){}\[\]<>]"
# The value is only looked at, and only its start: a rejected one may hold another assignment.
_ASSIGNMENT = re.compile(
    rf"(?P<name>{_NAME})(?:\\?[\"']\]?)?(?:: ?(?:str|string)(?= =))?"
    r"(?P<sign>[ \t]{0,16}+(?::=|=>|=(?!=)|:)[ \t]{0,16}+| )"
    r"(?=\\?(?P<quote>[\"'`])(?P<quoted>(?:(?!\\?(?P=quote))[^\n]){1,8192}+)"
    rf"|(?P<bare>{_WORD_CHARACTER}{{1,64}}+)(?P<following>(?s:.?)))",
    re.ASCII | re.IGNORECASE,
)
_WORD = re.compile(f"{_WORD_CHARACTER}++")
_SHELL_WORD = re.compile(r"[^\s\"'`\\]*[^\s\"'`\\,;)]")
_OPTION_NAME = re.compile(r"--[\w-]*\Z")
_CONSTANT = re.compile(r"[A-Z]+\d?(?:_[A-Z]+\d{0,3})+\Z")
_DOTTED_NAME = re.compile(r"[A-Za-z_]+\d?(?:(?:\??\.|::|->)[A-Za-z_]+\d{0,3})+[!.:]?\Z")
_VARIABLE = re.compile(r"_*[a-z]+\d?(?:_[a-z]+\d{0,3})+_*\Z|(?i:token|password|secret|key)\d\Z")
_TYPE = re.compile(r"(?:[A-Z][a-z]++\d*+){2,}+\Z")

# How a name may begin, in any case. These are far quicker to search for than _NAME.
NAME_STARTS = (
    "pass", "pw", "psk", "pat", "private", "preshared", "pre_shared", "secret", "signing", "salt",
    "api", "access", "account", "auth", "encryption", "master", "license", "token", "credential",
    "key",
)  # fmt: skip
_ANY_NAME = re.compile(rf"(?!pat\w){_NAME}", re.ASCII | re.IGNORECASE)
_NAME_ALONE = re.compile(rf"{_NAME}(?![A-Za-z0-9])", re.ASCII | re.IGNORECASE)
_LITERAL = r"""(?:"([^"\n]{1,512})"|'([^'\n]{1,512})')"""
_SCALAR = rf"""(?:{_LITERAL}|([^\s"',}}]{{1,512}}))"""
_NEXT_LINE = r"\r?\n[\s\d→+-]{0,48}"  # with a line number or a diff's mark
# What may follow a name, in the formats that do not write NAME = VALUE.
_OTHER_FORMS = re.compile(
    "|".join(
        (
            r"(?: [^<>\n]{0,100})?>\s{0,40}(?:<!\[CDATA\[)?([^<>\s]{1,512}?)(?:\]\]>)?\s{0,40}</",
            rf"""["'] (?:[\w-]{{1,20}}="[^"\n]{{0,40}}" )?(?i:value|content)={_LITERAL}""",
            r"</(?:key|name)>\s{0,40}<(?:string|value)>([^<\n]{1,512})<",
            rf"""["']?,?(?:{_NEXT_LINE}| ?)["']?(?i:(?:parameter)?value)["']?: ?{_SCALAR}""",
            rf"""["']?[\])]? ?(?:\|\||\?\?|\?:| or ) ?{_LITERAL}""",  # a default in code
            r":[-=]([^\s}]{1,512})\}",  # a default in a shell
            rf"""" \{{[^{{}}]{{0,200}}?default {{1,16}}= {_LITERAL}""",  # and in Terraform
            rf": [|>]-?{_NEXT_LINE}(\S{{1,512}})",
            r"(?::\*\*|\*\*:) `([^`\n]{1,512})`",
        )
    ),
    re.ASCII,
)
# These forms are assignments only after the right opening.
_PREFIXED_FORMS = [
    (re.compile(rf"(?:{opening})[\w./:-]{{0,64}}\Z"), re.compile(rest))
    for opening, rest in (
        (
            r"\b(?:ENV|SetEnv|setenv|setx|(?:config|configure) set|set -g?x) ",
            rf" {{1,16}}{_SCALAR}",
        ),
        (
            r"""(?i:define|env|env\.\w{1,8}|get|fetch|config|put|set|default|property|variable"""
            r"""|header)\( ?["']""",
            rf"""["'], ?(?:default ?= ?)?{_LITERAL}""",
        ),
        (r"\b(?:set|with)", rf"\({_LITERAL}\)"),
        (r"""["']--""", rf"""["'],\s{{0,40}}{_LITERAL}"""),
    )
]
# Whatever the form, a generated value shortly after a name is taken for its value.
_NEARBY_VALUE = re.compile(
    rf"(?:[^\n]{{0,40}}?|[:=] ?{_NEXT_LINE})(?<![\w+/.~!@#$%^&*-])"
    r"(?=[^\s\d]{0,32}\d)([\w+~!@#$%^&*-][\w+/~!@#$%^&*-]{11,511}+={0,2})(?![(/]|\.\w)",
    re.ASCII,
)
_IN_PROSE = re.compile(
    rf"""(?: (?:for|of) \S{{1,40}})? (?:is|was|to)(?: now)?:? (?:{_LITERAL}|`([^`\n]{{1,512}})`"""
    r"|((?=[^\s\d]{0,32}\d)\S{6,128}?)[.,;]?(?!\S))"
)
_KUBERNETES_SECRET = re.compile(r"""kind"?: "?Secret\b""")
_DATA_BLOCK = re.compile(r"""(?:\bdata|stringData)"?:(?: \{)?(?=\r?\n)""")
_DATA_MEMBER = re.compile(
    r"""\r?\n(?:[ \d]{0,8}[\t→]|[+-])?( {1,40})"?[\w.-]{1,253}"?: "?([^\s"]{4,})"?,?"""
)


def find_assigned_secrets(text: str, starts: Iterable[int]) -> Iterator[Span]:
    """`starts` are the positions of NAME_STARTS in the text, in order."""
    done = 0
    for start in starts:
        if start < done or not _ANY_NAME.match(text, start):
            continue
        if span := _assigned_value(text, start) or _value_in_other_form(text, start):
            done = span[1]
            yield Span(*span, ASSIGNED)
    if "Secret" in text and _KUBERNETES_SECRET.search(text):
        yield from _kubernetes_data(text)


def _assigned_value(text: str, position: int) -> tuple[int, int] | None:
    found = _ASSIGNMENT.match(text, position)
    if not found:
        return None
    if found["sign"] == " " and not _OPTION_NAME.search(text, position - 32, position):
        return None
    if found["quoted"]:
        return found.span("quoted") if _is_secret_literal(found, found["quoted"]) else None
    whole = _unquoted_secret(found, text)
    return whole.span() if whole else None


def _value_in_other_form(text: str, position: int) -> tuple[int, int] | None:
    name = _NAME_ALONE.match(text, position)
    if not name:
        return None
    candidates = [_OTHER_FORMS.match(text, name.end())]
    for opening, rest in _PREFIXED_FORMS:
        found = rest.match(text, name.end())
        if found and opening.search(text, max(0, position - 80), position):
            candidates.append(found)
    if name["password"]:
        candidates.append(_IN_PROSE.match(text, name.end()))
    for found in filter(None, candidates):
        if _is_secret_literal(name, found[found.lastindex or 0]):
            return found.span(found.lastindex or 0)
    nearby = _NEARBY_VALUE.match(text, name.end())
    is_secret = nearby and is_generated(nearby[1]) and not _TYPE.match(nearby[1])
    return nearby.span(1) if nearby and is_secret else None


def _kubernetes_data(text: str) -> Iterator[Span]:
    """Every value in a Kubernetes Secret is secret, whatever its name."""
    for block in _DATA_BLOCK.finditer(text):
        position, indent = block.end(), None
        while (member := _DATA_MEMBER.match(text, position)) and indent in (None, member[1]):
            position, indent = member.end(), member[1]
            if not is_placeholder(member[2]):
                yield Span(*member.span(2), ASSIGNED)


def is_secret_member(name: str, value: str) -> bool:
    """Whether a member of a JSON object is a secret, judging by its name and value."""
    found = _secret_name(name[-_NAME_CHARS - 8 :])  # with what its start looks back at
    return found is not None and _is_secret_literal(found, value)


@lru_cache(maxsize=1024)  # the same few names recur in every call of a tool
def _secret_name(name: str) -> re.Match[str] | None:
    return _SECRET_NAME.search(name, len(name) - _NAME_CHARS)


def _is_secret_literal(name: re.Match[str], value: str) -> bool:
    # A prompt such as "Password: " ends in a quote too; what follows that is code.
    if len(value) < 4 or value[0] in " ,)" or value[-1] in " :":
        return False
    if is_placeholder(value) or _CONSTANT.match(value):
        return False
    if name["weak"] or name["suffix"]:
        return " " not in value and _is_token_like(value)
    return bool(name["password"]) or (len(value) >= 8 and " " not in value)


def _unquoted_secret(found: re.Match[str], text: str) -> re.Match[str] | None:
    """Match an unquoted value if it is a secret, and not a variable, type or call.

    An upper-case NAME=value is a shell or .env variable, so nearly any value counts. Elsewhere a
    password must not look like an identifier, and a key or token must look random.
    """
    value, following, sign = found["bare"], found["following"], found["sign"]
    is_call = following in ("(", "[", "<") and value.replace(".", "").isidentifier()
    if is_call or is_placeholder(value):
        return None
    is_setting = sign in ("=", ": ") and following not in (",", ")") and not found["suffix"]
    if is_setting and sign == "=" and found["name"].isupper():  # a shell's or a .env's variable
        if found["password"] or len(value) >= 8:
            return _SHELL_WORD.match(text, found.end())
        return None
    if len(value) < 4 or _DOTTED_NAME.match(value) or _CONSTANT.match(value):
        return None
    if not found["password"] or found["suffix"]:
        is_secret = _is_token_like(value)
    elif is_setting and value.islower() and len(value) >= 8 and following != " ":
        is_secret = sign == "=" or not _VARIABLE.match(value)
    else:
        is_secret = not (value.isalpha() or _VARIABLE.match(value))
    return _WORD.match(text, found.end()) if is_secret else None


def _is_token_like(value: str) -> bool:
    if value.isdigit() or _VARIABLE.match(value) or _TYPE.match(value):
        return False
    if any(map(str.isdigit, value)):
        return len(value) >= 8 and not _DOTTED_NAME.match(value)
    return len(value) >= 24 and value.isalpha()
