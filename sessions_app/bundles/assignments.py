"""Tell a secret that is assigned to a telling name from code that only handles one."""

import re
from collections.abc import Iterator

_PASSWORD = r"pass(?:word|wd|phrase)|(?<=[_.-])(?:pass|pwd)|secret"
_KEY = r"(?:api|access|secret|private|account|signing|encryption|master|license)[_-]?key"
_ABOUT_IT = r"KEY|FILE|PATH|DIR|UR[LI]|NAME|ID|TYPE|HEADER|ENV|VAR|PREFIX|ARN|ENDPOINT"
# A value under a `weak` name, or one with a `suffix`, must also look random.
_NAME = (
    rf"(?:(?P<password>{_PASSWORD})|(?P<key>{_KEY}|(?-i:(?<=_)TOKEN))"
    r"|(?P<weak>token|credentials?|(?<![a-z0-9])auth|(?-i:(?<=_)KEY)))"
    r"(?:[_-](?:\d{1,3}|base|data|value|prod|live|dev|test|staging)"
    rf"|(?P<suffix>(?-i:_(?!{_ABOUT_IT})[A-Z0-9]{{1,16}})))?"
)
_SECRET_NAME = re.compile(rf"{_NAME}\Z", re.ASCII | re.IGNORECASE)
_WORD_CHARACTER = r"[^\s\"'`\\,;&(){}\[\]<>]"
# The value is only looked at, and only its start: a rejected one may hold another assignment.
_ASSIGNMENT = re.compile(
    rf"(?=[acelmpstk])(?P<name>{_NAME})(?:\\?[\"']\]?)?(?:: ?(?:str|string)(?= =))?"
    r"(?P<sign>[ \t]{0,16}+(?::=|=>|=(?!=)|:)[ \t]{0,16}+| )"
    r"(?=\\?(?P<quote>[\"'])(?P<quoted>(?:(?!\\?(?P=quote))[^\n]){1,8192}+)"
    rf"|(?P<bare>{_WORD_CHARACTER}{{1,64}}+)(?P<following>(?s:.?)))",
    re.ASCII | re.IGNORECASE,
)
_WORD = re.compile(f"{_WORD_CHARACTER}++")
_SHELL_WORD = re.compile(r"[^\s\"'`\\]*[^\s\"'`\\,;)]")
_OPTION_NAME = re.compile(r"--[\w-]*\Z")
_PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*\Z|\$[a-z_]+\Z|\$\Z|[<{%\[~]|\.{0,2}/[a-z.]+/|--|https?://|\W+\Z|x+\Z"
    r"|(?i:true|false|null|none|nil|undefined|password|secret|token|string|required|optional)\W?\Z"
)
_CONSTANT = re.compile(r"[A-Z]+\d?(?:_[A-Z]+\d{0,3})+\Z")
_DOTTED_NAME = re.compile(r"[A-Za-z_]+\d?(?:(?:\??\.|::|->)[A-Za-z_]+\d{0,3})+[!.:]?\Z")
_VARIABLE = re.compile(r"_*[a-z]+\d?(?:_[a-z]+\d{0,3})+_*\Z|(?i:token|password|secret|key)\d\Z")
_TYPE = re.compile(r"(?:[A-Z][a-z]++\d*+){2,}+\Z")


def assigned_secrets(text: str) -> Iterator[tuple[int, int]]:
    """The start and the end of each."""
    position = 0
    while found := _ASSIGNMENT.search(text, position):
        position = found.end()
        name_start = found.start()
        if found["sign"] == " " and not _OPTION_NAME.search(text, name_start - 32, name_start):
            continue
        if found["quoted"]:
            if _is_secret_literal(found, found["quoted"]):
                position = found.end("quoted")
                yield found.span("quoted")
        elif whole := _secret_word(found, text):
            position = whole.end()
            yield whole.span()


def is_secret_member(name: str, value: str) -> bool:
    """Whether a member of a JSON object is a secret under a telling name."""
    found = _SECRET_NAME.search(name, len(name) - 40)
    return found is not None and _is_secret_literal(found, value)


def _is_secret_literal(name: re.Match[str], value: str) -> bool:
    # A prompt such as "Password: " ends in a quote too; what follows that is code.
    if len(value) < 4 or value[0] in " ,)" or value[-1] in " :":
        return False
    if _PLACEHOLDER.match(value) or _CONSTANT.match(value):
        return False
    if name["weak"] or name["suffix"]:
        return " " not in value and _looks_random(value)
    return bool(name["password"]) or (len(value) >= 8 and " " not in value)


def _secret_word(found: re.Match[str], text: str) -> re.Match[str] | None:
    """A value without quotes is most often code: a variable, a type or a call."""
    value, following, sign = found["bare"], found["following"], found["sign"]
    is_call = following in ("(", "[", "<") and value.replace(".", "").isidentifier()
    if is_call or _PLACEHOLDER.match(value):
        return None
    is_setting = sign in ("=", ": ") and following not in (",", ")") and not found["suffix"]
    if is_setting and sign == "=" and found["name"].isupper():  # a shell's or a .env's variable
        if found["password"] or len(value) >= 8:
            return _SHELL_WORD.match(text, found.end())
        return None
    if len(value) < 4 or _DOTTED_NAME.match(value) or _CONSTANT.match(value):
        return None
    if not found["password"] or found["suffix"]:
        is_secret = _looks_random(value)
    elif is_setting and value.islower() and len(value) >= 8 and following != " ":
        is_secret = sign == "=" or not _VARIABLE.match(value)
    else:
        is_secret = not (value.isalpha() or _VARIABLE.match(value))
    return _WORD.match(text, found.end()) if is_secret else None


def _looks_random(value: str) -> bool:
    if value.isdigit() or _VARIABLE.match(value) or _TYPE.match(value):
        return False
    if any(map(str.isdigit, value)):
        return len(value) >= 8 and not _DOTTED_NAME.match(value)
    return len(value) >= 24 and value.isalpha()
