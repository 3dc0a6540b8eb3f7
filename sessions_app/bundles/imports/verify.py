"""Check that a package's files are consistent, and who has signed them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from sessions_app.bundle_format import events, layout, signatures
from sessions_app.bundle_format.hashing import bytes_hash
from sessions_app.bundle_format.layout import RECEIPT, REPLAY, SUMMARY
from sessions_app.bundle_format.receipt import Child, Receipt
from sessions_app.bundles.imports import verify_replay
from sessions_app.bundles.imports.package import DamagedPackage, Package
from sessions_app.core.entries import Json
from sessions_app.core.errors import NewerFormat, TooLarge
from sessions_app.core.records import milliseconds
from sessions_app.redaction.privacy import Privacy

_FINDER_FILES = re.compile(r"(?:^|/)(?:__MACOSX/|\.DS_Store$)")
_MAX_SEQ_GAP = 10_000  # reading a session takes time for its gaps too
_HASH_CHARS = len("sha256:") + 64
_OWN_MARKER = re.compile(rb'"producer": ?"sessionyard"|"bundle_version"')


@dataclass
class Lineage:
    """What is kept of a receipt once it is checked; the rest can be large."""

    parent_id: str | None
    top_session_id: str
    children: list[Child]
    privacy: Privacy


@dataclass
class VerifiedSession:
    """One session's folder in a package."""

    session_id: str
    folder: str
    hashes: dict[str, str]  # by file name
    receipt: Lineage | None = None  # None for a bundle that another program wrote
    signer: signatures.Signer | None = None


@dataclass
class VerificationReport:
    sessions: list[VerifiedSession] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    children: int = 0  # named by the receipts so far

    signers: Path | None = None  # an allowed_signers file

    def tops(self) -> list[VerifiedSession]:
        """The sessions that no receipt in the package covers."""
        covered = {
            posixpath.join(posixpath.dirname(each.folder), child.session_id)
            for each in self.sessions
            for child in (each.receipt.children if each.receipt else ())
        }
        return [each for each in self.sessions if each.folder not in covered]

    def describe_signers(self) -> str:
        signed = (
            f"Signed by {each.signer}." if each.signer else "Unsigned." for each in self.tops()
        )
        return " ".join(dict.fromkeys(signed))

    @contextmanager
    def catching(self, name: str) -> Iterator[None]:
        """Record an error raised in the block as a problem with the file `name`."""
        try:
            yield
        except (DamagedPackage, NewerFormat) as problem:
            self.problems.append(str(problem))
        except verify_replay.DECODE_ERRORS as error:
            self.problems.append(f"{name}: damaged ({error})")


def verify(package: Package, signers: Path | None = None) -> VerificationReport:
    report = VerificationReport(signers=signers)
    names: dict[str, set[str]] = defaultdict(set)
    for path in package.sizes:
        if _FINDER_FILES.search(path):
            report.warnings.append(f"{path}: left by the Finder, and ignored")
        else:
            names[posixpath.dirname(path)].add(posixpath.basename(path))
    folders = sorted(folder for folder in names if names[folder] & {REPLAY, RECEIPT, SUMMARY})
    own = {folder for folder in folders if _is_own(package, folder, names[folder])}
    for folder in folders:
        with report.catching(posixpath.join(folder, RECEIPT)):
            check = _check_own if folder in own else _check_foreign
            check(package, folder, names[folder], report)
    _check_tree(package, set(folders), report)
    for folder in sorted(names.keys() - set(folders)):
        if layout.PAGE in names[folder] and folder in map(posixpath.dirname, own):
            names[folder].remove(layout.PAGE)
            _check_top_page(package, posixpath.join(folder, layout.PAGE), report)
        extra_files = [posixpath.join(folder, name) for name in sorted(names[folder])]
        found = report.problems if own else report.warnings
        found += [f"{path}: not a part of the bundle" for path in extra_files]
    if not folders:
        report.problems.append(f"No bundle was found: there is no {REPLAY} and no {RECEIPT}.")
    return report


def _check_top_page(package: Package, name: str, report: VerificationReport) -> None:
    """A zip has a copy of the top session's page beside the sessions' folders."""
    with report.catching(name):
        pages = {each.hashes.get(layout.PAGE) for each in report.sessions}
        if bytes_hash(package.chunks(name)) not in pages:
            raise DamagedPackage(name, "changed; it is not a copy of the top session's page")


def _is_own(package: Package, folder: str, names: set[str]) -> bool:
    """Whether Sessionyard wrote this bundle.

    Any one marker is enough, so that damage cannot get it checked by the weaker rules for other
    programs' bundles.
    """
    if names & {layout.PAGE, layout.TRAJECTORY, layout.PATCH}:
        return True
    with suppress(DamagedPackage):
        if RECEIPT in names and _OWN_MARKER.search(
            package.receipt(posixpath.join(folder, RECEIPT))
        ):
            return True
    with suppress(DamagedPackage):
        header = (
            next(package.lines(posixpath.join(folder, REPLAY)), b"") if REPLAY in names else b""
        )
        return bool(_OWN_MARKER.search(header))
    return False


def _check_own(package: Package, folder: str, names: set[str], report: VerificationReport) -> None:
    def path(name: str) -> str:
        return posixpath.join(folder, name)

    if RECEIPT not in names:
        raise DamagedPackage(path(RECEIPT), "missing")
    content = package.receipt(path(RECEIPT))
    receipt = _valid_receipt(path(RECEIPT), content)
    hashes = {**receipt.files, RECEIPT: bytes_hash([content])}
    report.children += len(receipt.children)
    if report.children > layout.MAX_FILES:
        raise TooLarge(f"The receipts name more sessions than the limit of {layout.MAX_FILES:,}.")
    lineage = Lineage(receipt.parent_id, receipt.top_session_id, receipt.children, receipt.privacy)
    session = VerifiedSession(receipt.session_id, folder, hashes, lineage)
    report.sessions.append(session)
    if layout.SIGNATURE in names:
        name = path(layout.SIGNATURE)
        hashes[layout.SIGNATURE] = bytes_hash(package.chunks(name))
        if (
            package.sizes[name] <= signatures.MAX_BYTES
            and receipt.top_session_id == receipt.session_id
        ):
            signature = b"".join(package.chunks(name))
            session.signer = signatures.signer_of(content, signature, report.signers)
        if session.signer is None:
            report.problems.append(f"{name}: it is no signature of this receipt")
    report.problems += [
        f"{path(name)}: not a part of the bundle" for name in sorted(names - hashes.keys())
    ]
    for name, stated in receipt.files.items():
        with report.catching(path(name)):
            if name not in names:
                raise DamagedPackage(path(name), "missing")
            if bytes_hash(package.chunks(path(name))) != stated:
                raise DamagedPackage(
                    path(name), "changed; it does not match its hash in the receipt"
                )
            if name == REPLAY:
                facts = verify_replay.check_replay(
                    path(name), _own_events(package, path(name), receipt)
                )
                verify_replay.check_receipt(
                    path(RECEIPT), verify_replay.decode_object(content), facts
                )


def _valid_receipt(name: str, content: bytes) -> Receipt:
    members = verify_replay.decode_object(content)
    version = members.get("bundle_version")
    if isinstance(version, int) and version > layout.FORMAT_VERSION:
        raise NewerFormat(name, version, layout.FORMAT_VERSION)
    receipt = msgspec.convert(members, Receipt)
    if receipt.sealed() != content:
        raise DamagedPackage(name, "changed; it does not match its own hash")
    listed = receipt.files.keys()
    if not {REPLAY, SUMMARY} <= listed <= set(layout.HASHED_FILES):
        raise DamagedPackage(name, "its list of files is incomplete or has unknown names")
    if any(len(each) > _HASH_CHARS for each in _stated_hashes(receipt)):
        raise DamagedPackage(name, "a hash in it is too long")
    if {receipt.replay_hash, receipt.trajectory_hash} != {receipt.files[REPLAY]}:
        raise DamagedPackage(name, f"its hashes of {REPLAY} differ from each other")
    return receipt


def _stated_hashes(receipt: Receipt) -> list[str]:
    return [*receipt.files.values(), *(child.receipt_hash for child in receipt.children)]


def _own_events(package: Package, name: str, receipt: Receipt) -> Iterator[tuple[int, Json]]:
    """A replay's events, checked for type and order so that an import loses none of them."""
    last_seq, event = -1, None
    for number, members in verify_replay.read_replay(package, name):
        try:
            event = msgspec.convert(members, events.AnyEvent)
            _check_event(event, number, last_seq, receipt)
        except (msgspec.ValidationError, ValueError) as error:
            raise DamagedPackage(name, f"line {number}: {error}") from None
        last_seq = getattr(event, "seq", last_seq)
        yield number, members
    if not isinstance(event, events.SessionEnd):
        raise DamagedPackage(name, "it does not end with SessionEnd")


def _check_event(event: events.ReplayEvent, number: int, last_seq: int, receipt: Receipt) -> None:
    if isinstance(event, events.SessionStart) != (number == 2):
        raise ValueError("SessionStart must be the second event, and no other")
    if isinstance(event, events.SessionStart) and event.session.parent_id != receipt.parent_id:
        raise ValueError("parent_id differs from that in the receipt")
    if isinstance(event, events.EntryEvent) and event.seq <= last_seq:
        raise ValueError("seq does not increase")
    if isinstance(event, events.EntryEvent) and event.seq > 2 * number + _MAX_SEQ_GAP:
        raise ValueError("seq is far past the number of events")
    if isinstance(event, events.EntryEvent) and not event.undated and not milliseconds(event.t):
        raise ValueError("t is not a valid time")


def _check_foreign(
    package: Package, folder: str, names: set[str], report: VerificationReport
) -> None:
    replay, receipt = posixpath.join(folder, REPLAY), posixpath.join(folder, RECEIPT)
    if REPLAY not in names:
        raise DamagedPackage(replay, "missing")
    facts = verify_replay.check_replay(replay, verify_replay.read_replay(package, replay))
    if RECEIPT in names:
        verify_replay.check_receipt(
            receipt, verify_replay.decode_object(package.receipt(receipt)), facts
        )
    else:
        report.warnings.append(f"{replay}: there is only a replay, and no {RECEIPT} to compare")
    if not facts.ended:
        report.warnings.append(f"{replay}: there is no SessionEnd; the session had not finished")
    hashes = {
        name: bytes_hash(package.chunks(posixpath.join(folder, name)))
        for name in sorted(names & {REPLAY, RECEIPT, SUMMARY})
    }
    report.sessions.append(VerifiedSession(str(facts.session_id), folder, hashes))


def _check_tree(package: Package, folders: set[str], report: VerificationReport) -> None:
    verified = {each.folder: each for each in report.sessions}
    named_children = set()
    for parent in report.sessions:
        for child in parent.receipt.children if parent.receipt else ():
            folder = posixpath.join(posixpath.dirname(parent.folder), child.session_id)
            name, found = posixpath.join(folder, RECEIPT), verified.get(folder)
            named_children.add(folder)
            if folder not in folders:
                report.problems.append(f"{name}: missing; it is a child of {parent.session_id}")
            elif found and not _is_child(found, child.receipt_hash, parent.session_id):
                report.problems.append(f"{name}: it is not the one that its parent's receipt names")
    for each in report.sessions:
        receipt = each.receipt
        if (
            not receipt
            or receipt.top_session_id == each.session_id
            or each.folder in named_children
        ):
            continue
        parent_folder = posixpath.join(posixpath.dirname(each.folder), receipt.parent_id or "")
        if each.folder == package.chosen:
            report.warnings.append(f"{each.folder}: a part of the bundle {receipt.top_session_id}")
        elif parent_folder not in folders:
            name = posixpath.join(parent_folder, RECEIPT)
            report.problems.append(f"{name}: missing; it is the parent of {each.session_id}")
        elif parent_folder in verified:
            report.problems.append(f"{each.folder}: its parent's receipt does not name it")


def _is_child(found: VerifiedSession, receipt_hash: str, parent_id: str) -> bool:
    is_below = found.receipt is not None and found.receipt.parent_id == parent_id
    return is_below and found.hashes[RECEIPT] == receipt_hash
