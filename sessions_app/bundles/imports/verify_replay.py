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
    """The values in a replay that its receipt must match, in a form of bounded size."""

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
    facts = ReplayFacts()
    for position, (number, event) in enumerate(events):
        kind = event.get("event", event.get("type"))  # one draft of v1 says `type`
        if position == 0 and (kind != "ReplayHeader" or event.get("replay_version") != 1):
            raise DamagedPackage(name, "it does not begin with a ReplayHeader of replay_version 1")
        for member in _HASHED_MEMBERS:
            stated = event.get(f"{member}_hash")
            if stated and member in event and not _is_hash_of(event[member], stated):
                raise DamagedPackage(name, f"line {number}: {member} does not match {member}_hash")
        _add_event(facts, kind, event)
        if max(len(facts.commands), len(facts.exit_codes)) > MAX_CHECKS:
            raise DamagedPackage(name, f"past the limit of {MAX_CHECKS:,} test and lint commands")
    if facts.session_id is None:
        raise DamagedPackage(name, "it has no SessionStart")
    return facts


def check_receipt(name: str, receipt: Json, facts: ReplayFacts) -> None:
    stated = receipt.get("canonical_json_sha256")
    if stated is not None and stated != own_hash(receipt):
        raise DamagedPackage(name, "it does not match its own hash, canonical_json_sha256")
    calls = objects(receipt.get("tool_calls"))
    outputs = [_brief(call["output_hash"]) for call in calls if call.get("output_hash") is not None]
    params = [_brief(call.get("params_hash")) for call in calls]
    agrees = {
        "session_id": _brief(receipt.get("session_id")) == facts.session_id,
        "output_hash": outputs == facts.output_hashes,
        "params_hash": sorted(map(str, params)) == sorted(map(str, facts.params_hashes)),
        "verification": _agrees_on_verification(receipt.get("verification"), facts),
    }
    for member, same in agrees.items():
        if not same:
            raise DamagedPackage(name, f"{member} differs from that in REPLAY.jsonl")


def _add_event(facts: ReplayFacts, kind: object, event: Json) -> None:
    if kind == "SessionStart":
        facts.session_id = _brief(event.get("session_id"))
    elif kind == "ToolCall":
        facts.params_hashes.append(_brief(event.get("params_hash")))
    elif kind == "ToolResult":
        facts.output_hashes.append(_brief(event.get("output_hash")))
    elif kind == "Verification":
        facts.commands += _listed(event.get("commands", [event.get("command")]))
        facts.exit_codes += _listed(event.get("exit_codes", [event.get("exit_code")]))
    facts.ended |= kind == "SessionEnd"


def _agrees_on_verification(verification: object, facts: ReplayFacts) -> bool:
    """A replay may verify several times, of which the receipt holds the last."""
    if isinstance(verification, dict):
        commands = _listed(verification.get("commands_run"))
        codes = _listed(verification.get("exit_codes"))
    else:
        commands = [_brief(each.get("command")) for each in objects(verification)]
        codes = [_brief(each.get("exit_code")) for each in objects(verification)]
    first = len(facts.commands) - len(commands)
    return (commands, codes) == (facts.commands[first:], facts.exit_codes[first:])


def _is_hash_of(value: object, stated: object) -> bool:
    # Rust spells the exponent of a float as msgspec does, and Python otherwise.
    rust_hash = bytes_hash([msgspec.json.encode(value, order="sorted")])
    return stated == rust_hash or stated == value_hash(value)


def _brief(value: object) -> object:
    """A large value is replaced by its hash, to bound the memory that ReplayFacts takes."""
    is_large = isinstance(value, dict | list) or len(str(value)) > _BRIEF_CHARS
    return value_hash(value) if is_large else value


def _listed(value: object) -> list[object]:
    """A list's first MAX_CHECKS + 1 items, which is enough to see that it is past the limit."""
    return list(map(_brief, value[: MAX_CHECKS + 1])) if isinstance(value, list) else []
