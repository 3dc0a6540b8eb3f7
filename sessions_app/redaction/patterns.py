"""Secrets that are known by their shape, or by the command, URL or file format around them.

Every pattern must take linear time: each repetition in it is either bounded, or cannot fail
after a long run.
"""

import re
import tomllib
from collections.abc import Callable, Iterator
from importlib.resources import files
from typing import NamedTuple

from sessions_app.redaction.values import (
    has_digit_and_letter,
    is_generated,
    is_placeholder,
    is_random_looking,
)

IMAGE = "image, left out"


class Pattern(NamedTuple):
    """Where the expression has groups, the last one that matched is the secret."""

    kind: str
    keywords: str  # separated by spaces; a text that holds none, in any case, is not searched
    expression: str
    accepts: Callable[[str], bool] = bool


def _is_literal(value: str) -> bool:
    return not is_placeholder(value)


def _is_argument(value: str) -> bool:
    """Not the next option, nor the ports of `docker run mysql -p3306:3306`."""
    return _is_literal(value) and not re.fullmatch(r"-\w|[\d.]+(?::\d+)+|\d{1,5}", value)


def _is_opaque(value: str) -> bool:
    return is_generated(value) or (has_digit_and_letter(value) and is_random_looking(value))


def _is_vault_token(value: str) -> bool:
    """Not an attribute of a variable named `s`."""
    return _is_opaque(value) or sum(map(str.isdigit, value)) > 2


def _vendor_tokens() -> Iterator[Pattern]:
    data = tomllib.loads(files(__package__).joinpath("token_formats.toml").read_text("utf-8"))
    for each in data["formats"]:
        body = f"[{data['alphabets'][each['alphabet']]}]{{{each['length']},}}"
        for prefix in each["prefixes"]:
            literal = re.escape(prefix)
            start = f"(?<![A-Za-z0-9+/]{literal})" if each.get("word") else ""
            yield Pattern(f"{each['vendor']} token", prefix, rf"{literal}{start}{body}(?<!\.)")


def _word(prefix: str) -> str:
    """The prefix at the start of a word. It comes first, since a search skips to a literal."""
    return rf"{prefix}(?<![\w-]{prefix})"


_MIXED = r"(?=[\w-]{0,40}?(?:\d|[a-z][A-Z]))"
_QUOTED = r"""(?:"([^"\n]{1,256})"|'([^'\n]{1,256})')"""
_ARGUMENT = rf"""(?:{_QUOTED}|([^\s"'`;|&\\]{{1,256}}))"""
_SAME_COMMAND = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?"
_IN_COMMAND = "password in a command"


def _option(programs: str, option: str) -> Pattern:
    """A short option that takes a password in these programs, and something else in others."""
    names = programs.replace(" ", "|")
    expression = rf"\b(?:{names}){_SAME_COMMAND}\s{option}{_ARGUMENT}"
    return Pattern(_IN_COMMAND, programs, expression, _is_argument)


_STRUCTURED_TOKENS = (
    Pattern("model provider key", "sk-",
            rf"{_word('sk-')}(?:{_MIXED}[\w-]{{20,}}|[A-Za-z]{{32,}})"),
    Pattern("JSON web token", "eyJ", rf"{_word('eyJ')}[\w-]{{8,}}+\.[\w-]{{8,}}+(?:\.[\w-]++)*+"),
    Pattern("JSON web token", ".ey", rf"{_word('ey')}\w{{17,}}+\.ey[\w/\\-]{{17,}}+\.[\w/\\=-]*+",
            is_random_looking),
    Pattern("JSON web token", "ZXlK", r"ZXlK[\w+/=-]{20,}"),
    Pattern("Airtable token", "pat", r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}"),
    Pattern("Authress token", ".acc_ .acc-", r"\.acc[_-][\w-]{10,32}\.([\w+/=-]{30,})"),
    Pattern("Azure token", "Q~", r"[\w~.]{3}\dQ~[\w~.-]{31,}"),
    Pattern("ClickHouse token", "4b1d", r"\b4b1d(?![0-9a-f]{38})[A-Za-z0-9]{38}\b"),
    Pattern("Facebook token", "| %", r"[|%](?<=\d{15}.)([\w-]{27,})"),
    Pattern("Harness token", "pat. sat.", r"[ps]at\.[\w-]{22}\.\w{24}\.\w{20,}"),
    Pattern("MaxMind token", "_mmk", r"\b[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk"),
    Pattern("Telegram token", ":AA", r":(?<=\d{8}:)(AA[\w-]{32,})"),
    Pattern("Terraform token", ".atlasv1.", r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}"),
    Pattern("Vault token", "s.", _word(r"s\.") + r"[A-Za-z0-9]{24}\b", _is_vault_token),
    Pattern("webhook", "hooks.slack", r"slack\.com/(?:services|workflows|triggers)/([\w+/]{16,})"),
    Pattern("webhook", "/api/webhooks/", r"/api/webhooks/\d{1,24}/([\w-]{20,})"),
    Pattern("webhook", "/webhookb2/", r"/webhookb2/([\w@/-]{40,})"),
    Pattern("password hash", "$2 $5$ $6$ $y$ $apr1$ $argon2",
            r"\$(?:2[aby]|[56y]|apr1|argon2i?d?)\$[\w./+$=,]{28,}"),
    Pattern("private key", '"kty"', r'"(?:d|p|q|dp|dq|qi|k)": ?"([\w-]{20,})"'),
    Pattern(IMAGE, "iVBORw0KGgo /9j/ R0lGOD UklGR",
            r"(?:iVBORw0KGgo|/9j/|R0lGOD|UklGR)[A-Za-z0-9+/=]{40,}"),
)  # fmt: skip

_URLS_AND_HEADERS = (
    Pattern("password in a URL", "://",
            r"""://[^\s:/"'<>]{0,256}+:(?:(?!\d{1,5}[?#])([^\s/"'<>]{1,256})"""
            r"""|(?!\d{1,5}[/?#]|[$:{\\])([^\s"'<>@]{1,256}+))@""", _is_literal),
    Pattern("password in a URL", "@tcp( @unix(",
            r":([^\s:\"']{1,128})@(?:tcp|unix)\(", _is_literal),
    Pattern("token in a URL", "://", r"://([\w.~+=-]{16,256}+)(?::[\w-]{0,16})?@", _is_opaque),
    Pattern("token in a URL", "key= sig= signature= code= jwt= session= sessionid= sid= ticket=",
            r"[?&](?i:[\w-]{0,24}(?:key|signature)|sig|code|jwt|session|sessionid|sid|ticket)"
            r"=([\w.~%+/=-]{16,})", _is_opaque),
    Pattern("cookie", "cookie",
            r"(?i:cookie)[\"']?[: ] ?[\"']?((?:[\w.-]{1,64}+=[\w.%+/=:-]{0,11}+; ?){0,16}+"
            r"[\w.-]{1,64}+=[\w.%+/=:-]{12,}+(?:; ?[\w.-]{1,64}+=[\w.%+/=:-]++)*+)"),
    Pattern("authorization header", "bearer", rf"[Bb]earer {_MIXED}([\w.~+/=-]{{16,}})"),
    Pattern("authorization header", "authorization",
            r"(?i:authorization[\"']?\]? ?[:=,] ?[\"']?(?:bearer|basic|token|api-?key|bot) )"
            r"([\w.~+/=-]{8,})"),
    Pattern("authorization header", "authorization",
            r"(?i:authorization)[\"']?[:=] ?[\"']?([\w.~+/=-]{16,})", _is_opaque),
)  # fmt: skip

_COMMANDS = (
    _option("mysql mariadb 7z unrar", "-p"),
    _option("login mongo cqlsh mosquitto_ rabbitmqadmin", "-p[ =]"),
    _option("sqlcmd bcp isql ipmitool mosquitto_ zip unzip", "-P ?"),
    _option("redis-cli valkey-cli", "-a "),
    _option("ldap add-generic-password add-internet-password", "-w "),
    _option("openssl", "(?:-k |-pass(?:in|out|word)? pass:)"),
    _option("keytool jarsigner", r"-(?:src|dest)?(?:store|key)pass "),
    _option("ssh-keygen", "-[NP] "),
    _option("smbclient rpcclient", r"-U ?[\w.\\/-]{1,64}%"),
    _option("htpasswd", r"-\w{0,4}b\w{0,4} \S{1,200} \S{1,64} "),
    _option("lftp", r"-u [\w.@-]{1,64},"),
    _option("sqlplus", r"\w{1,64}/(?=\S{1,128}@)"),
    _option("rabbitmqctl", r"(?:add_user|change_password) \S{1,64} "),
    Pattern(_IN_COMMAND, "/add", rf"\bnet user \S{{1,64}} {_ARGUMENT} /(?i:add)", _is_literal),
    Pattern(_IN_COMMAND, "vault", rf"\bvault login {_ARGUMENT}", _is_opaque),
    Pattern(_IN_COMMAND, "sshpass", rf"sshpass -p ?{_ARGUMENT}", _is_literal),
    Pattern(_IN_COMMAND, "-u -a",
            r" (?:-u ?|--(?:proxy-)?user[ =]|--auth[ =])[\"']?[\w.@-]{0,64}+:(?!\d{1,10}\b|//)"
            r"([^\s\"']{4,})", _is_literal),
    Pattern(_IN_COMMAND, "-stdin --with-token sudo chpasswd",
            rf"(?:echo(?: -n)?|printf(?: '?%s'?)?) {_ARGUMENT} ?\|{_SAME_COMMAND}"
            r"(?:--password-stdin|--stdin|--with-token|sudo -S|chpasswd)", _is_literal),
    Pattern(_IN_COMMAND, "secret", rf"secret set {_SAME_COMMAND} (?:--body|-b)[ =]{_ARGUMENT}",
            _is_literal),
    Pattern(_IN_COMMAND, "securestring", rf"ConvertTo-SecureString (?:-String )?{_QUOTED}",
            _is_literal),
)  # fmt: skip

_FILES_AND_CODE = (
    Pattern("password in a file", "password",
            r"\b(?:machine|login) \S{1,256}+\s{1,16}password (?!\w{1,10} [a-z]{1,6} )(\S{4,})",
            lambda value: _is_literal(value) and not (value.isalpha() and len(value) < 8)),
    Pattern("password in a file", "requirepass masterauth",
            rf"(?:requirepass|masterauth) {_ARGUMENT}(?! [a-z])", _is_literal),
    Pattern("password in a file", ":*: :5 :6",  # PostgreSQL's .pgpass
            r"(?<![^\s\"'→+])(?![0-9a-f:]{1,40}(?!\S))[\w.*-]{1,128}+:(?:[56]\d{3,4}|\*)"
            r":[\w*-]{1,64}+:[\w*.@-]{1,64}+:([^\s\"']{4,})", _is_literal),
    Pattern("password in SQL", "identified password",
            r"(?i:identified (?:with \w{1,40} )?by"
            r"|(?:with|encrypted|login|\w\"?) password|password ?\()"
            r" ?'([^'\s][^'\n]{2,255})'", _is_literal),
    Pattern("password in code", "auth login credential",
            r"""(?i:auth ?= ?|basicauth|\.login|credentials?)\("""
            r"""(?:["'][^"'\n]{1,128}["']|\w{1,40})"""
            rf", ?{_QUOTED}", _is_literal),
)  # fmt: skip

PATTERNS = (
    *_vendor_tokens(),
    *_STRUCTURED_TOKENS,
    *_URLS_AND_HEADERS,
    *_COMMANDS,
    *_FILES_AND_CODE,
)
