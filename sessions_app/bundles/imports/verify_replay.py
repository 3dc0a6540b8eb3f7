"""The checks that hold for any OpenAgents replay and its receipt, whoever wrote them."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from sessions_app.bundle_format.hashing import bytes_hash, own_hash, value_hash
from sessions_app.bundle_format.layout import MAX_CHECKS
from sessions_app.bundles.imports.package import DamagedPackage, Package
from sessions_app.core.entries import Json
from sessions_app.readers.fields import objects

DECODE_ERRORS = (msgspec.DecodeError, ValueError, RecursionError)
_HASHED_MEMBERS = ("params", "payload", "output", "text")
_BRIEF_CHARS = 200


@dataclass
class ReplayFacts:
    """What a replay says that its receipt must say too, in a form of bounded size."""

    session_id: object = None
    params_hashes: list[object] = field(default_factory=list)
    output_hashes: list[object] = field(default_factory=list)
    commands: list[object] = field(default_factory=list)
    exit_codes: list[object] = field(default_factory=list)
    ended: bool = False


def decode_object(content: bytes) -> Json:
    decoded: Json = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=dict)
    return decoded


def read_replay(package: Package, name: str) -> Iterator[tuple[int, Json]]:
    """Each event with the number of its line."""
    for number, line in enumerate(package.lines(name), 1):
        try:
            if not line.isspace():
                yield number, decode_object(line)
        except DECODE_ERRORS as error:
            raise DamagedPackage(name, f"line {number} is not a JSON object ({error})") from None


def check_replay(name: str, events: Iterable[tuple[int, Json]]) -> ReplayFacts:
    claims = ReplayFacts()
    for position, (number, event) in enumerate(events):
        kind = event.get("event", event.get("type"))  # one draft of v1 says `type`
        if position == 0 and (kind != "ReplayHeader" or event.get("replay_version") != 1):
            raise DamagedPackage(name, "it does not begin with a ReplayHeader of replay_version 1")
        for member in _HASHED_MEMBERS:
            stated = event.get(f"{member}_hash")
            if stated and member in event and not _is_hash_of(event[member], stated):
                raise DamagedPackage(name, f"line {number}: {member} does not match {member}_hash")
        _note(claims, kind, event)
        if max(len(claims.commands), len(claims.exit_codes)) > MAX_CHECKS:
            raise DamagedPackage(name, f"past the limit of {MAX_CHECKS:,} test and lint commands")
    if claims.session_id is None:
        raise DamagedPackage(name, "it has no SessionStart")
    return claims


def check_receipt(name: str, receipt: Json, claims: ReplayFacts) -> None:
    stated = receipt.get("canonical_json_sha256")
    if stated is not None and stated != own_hash(receipt):
        raise DamagedPackage(name, "it does not match its own hash, canonical_json_sha256")
    calls = objects(receipt.get("tool_calls"))
    outputs = [_brief(call["output_hash"]) for call in calls if call.get("output_hash") is not None]
    params = [_brief(call.get("params_hash")) for call in calls]
    agrees = {
        "session_id": _brief(receipt.get("session_id")) == claims.session_id,
        "output_hash": outputs == claims.output_hashes,
        "params_hash": sorted(map(str, params)) == sorted(map(str, claims.params_hashes)),
        "verification": _agrees_on_verification(receipt.get("verification"), claims),
    }
    for member, same in agrees.items():
        if not same:
            raise DamagedPackage(name, f"{member} differs from that in REPLAY.jsonl")


def _note(claims: ReplayFacts, kind: object, event: Json) -> None:
    if kind == "SessionStart":
        claims.session_id = _brief(event.get("session_id"))
    elif kind == "ToolCall":
        claims.params_hashes.append(_brief(event.get("params_hash")))
    elif kind == "ToolResult":
        claims.output_hashes.append(_brief(event.get("output_hash")))
    elif kind == "Verification":
        claims.commands += _listed(event.get("commands", [event.get("command")]))
        claims.exit_codes += _listed(event.get("exit_codes", [event.get("exit_code")]))
    claims.ended |= kind == "SessionEnd"


def _agrees_on_verification(verification: object, claims: ReplayFacts) -> bool:
    """A replay may verify several times, of which the receipt holds the last."""
    if isinstance(verification, dict):
        commands = _listed(verification.get("commands_run"))
        codes = _listed(verification.get("exit_codes"))
    else:
        commands = [_brief(each.get("command")) for each in objects(verification)]
        codes = [_brief(each.get("exit_code")) for each in objects(verification)]
    first = len(claims.commands) - len(commands)
    return (commands, codes) == (claims.commands[first:], claims.exit_codes[first:])


def _is_hash_of(value: object, stated: object) -> bool:
    # Rust spells the exponent of a float as msgspec does, and Python otherwise.
    as_rust_spells_it = bytes_hash([msgspec.json.encode(value, order="sorted")])
    return stated == as_rust_spells_it or stated == value_hash(value)


def _brief(value: object) -> object:
    """A large value's hash stands in for it, so that claims do not add up to the whole replay."""
    is_large = isinstance(value, dict | list) or len(str(value)) > _BRIEF_CHARS
    return value_hash(value) if is_large else value


def _listed(value: object) -> list[object]:
    """One past the limit is enough to refuse it."""
    return list(map(_brief, value[: MAX_CHECKS + 1])) if isinstance(value, list) else []
