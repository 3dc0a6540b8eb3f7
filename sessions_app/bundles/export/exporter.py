"""Export a session and its descendants as a stream of files."""

from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import UNSET

from sessions_app import transcript
from sessions_app.bundle_format import layout, signatures
from sessions_app.bundle_format.hashing import RunningHash
from sessions_app.bundle_format.receipt import Child, ProjectCheck, Receipt, VerificationRecord
from sessions_app.bundles.export.atif import trajectory
from sessions_app.bundles.export.html import page
from sessions_app.bundles.export.markdown import document
from sessions_app.bundles.export.patch import WorktreePatch, recorded_patch
from sessions_app.bundles.export.replay import Replay, describe
from sessions_app.bundles.export.spool import Spool
from sessions_app.bundles.export.summary import summarize
from sessions_app.bundles.export.totals import SessionTotals
from sessions_app.bundles.export.transcripts import Transcripts
from sessions_app.bundles.imports.patch import head_commit, read_patch
from sessions_app.core import check_results
from sessions_app.models import Session
from sessions_app.queries import session_with_id, subtree
from sessions_app.redaction.masker import Masker
from sessions_app.redaction.privacy import DEFAULT_PRIVACY, Privacy
from sessions_app.serializers import rfc3339

_CHUNK_BYTES = 2**16
_CHUNK_PARTS = 32  # empty ones too, so that the caller can still give up


class BundleFile(NamedTuple):
    """Consume `chunks` before asking for the next file, which may contain this one's hash."""

    session_id: str
    name: str
    chunks: Iterator[bytes]


Files = Generator[BundleFile, None, None]


class Export:
    """One export of a session's tree. Use it once, on one thread."""

    def __init__(
        self,
        session: Session,
        privacy: Privacy = DEFAULT_PRIVACY,
        words: Sequence[str] = (),
    ) -> None:
        self.privacy = privacy
        self.tree = subtree(session)
        self.masker = Masker(privacy, words)
        # By session id. Filled once the masker has seen the whole tree.
        self.totals: dict[str, SessionTotals] = {}
        self._top = session
        self._children: dict[str, list[Session]] = defaultdict(list)
        for each in self.tree[1:]:
            self._children[str(each.parent_id)].append(each)
        self._hashes: dict[str, dict[str, str]] = defaultdict(dict)
        self._patches: dict[str, str] = {}  # those from git, not yet masked

    @property
    def snapshot(self) -> bool:
        return any(totals.description.snapshot for totals in self.totals.values())

    def files(self, signing_key: Path | None = None) -> Files:
        with self._workspace() as spool:
            for session in self.tree:
                yield self._file(session, layout.REPLAY, self._replay(session, spool))
            for session in self.tree:
                yield from self._patch(session, spool)
                yield self._file(session, layout.SUMMARY, [self._summary(session)])
            tree = list(self.totals.values())
            below = {
                parent_id: [self.totals[child.id] for child in children]
                for parent_id, children in self._children.items()
            }
            yield self._file(self._top, layout.PAGE, page(tree, spool))
            yield self._file(self._top, layout.TRAJECTORY, trajectory(tree[0], below, spool))
        for session in reversed(self.tree):  # a receipt holds the hashes of its children's
            receipt = self._receipt(session, self._children[session.id])
            yield self._file(session, layout.RECEIPT, [receipt])
        if signing_key:  # the last receipt is the top session's, and so covers all
            yield self._file(self._top, layout.SIGNATURE, [signatures.sign(receipt, signing_key)])

    def top_files(self) -> Files:
        """A bundle of the top session alone: its replay, summary and receipt."""
        with self._workspace() as spool:
            yield self._file(self._top, layout.REPLAY, self._replay(self._top, spool))
            self._compute_totals(self.tree[1:])
        yield self._file(self._top, layout.SUMMARY, [self._summary(self._top)])
        yield self._file(self._top, layout.RECEIPT, [self._receipt(self._top, [])])

    def preview(self) -> Generator[bytes, None, None]:
        """The transcripts and patches, which hold all that is masked."""
        with self._workspace() as spool:
            for session in self.tree:
                yield from self._replay(session, spool)
                for file in self._patch(session, spool):
                    yield from file.chunks

    def summary(self) -> str:
        with self._workspace():
            deque(self._prepare(), maxlen=0)
            self._compute_totals(self.tree)
        return self._summary(self._top)

    def markdown(self) -> Generator[bytes, None, None]:
        with self._workspace() as spool:
            for session in self.tree:
                yield from (b"" for _ in self._replay(session, spool))  # lets the caller cancel
                yield from map(_encoded, document(self.totals[session.id], spool))

    def html(self) -> Generator[bytes, None, None]:
        with self._workspace() as spool:
            for session in self.tree:
                yield from (b"" for _ in self._replay(session, spool))
            yield from map(_encoded, page(list(self.totals.values()), spool))

    @contextmanager
    def _workspace(self) -> Iterator[Spool]:
        """The temporary files, which last as long as transcripts are read."""
        with closing(Transcripts()) as self._transcripts, closing(Spool()) as spool:
            yield spool

    def _prepare(self) -> Iterator[bytes]:
        """The masker's first pass, over the root's whole tree even if a part is exported.

        It yields empty chunks, so that the caller can give up on a long session.
        """
        if self.totals:
            return
        root = session_with_id(self._top.root_id) or self._top
        exported = {session.id: session for session in self.tree}
        for session in subtree(root) if self.masker.redacting else ():
            self.masker.learn_folder(session.cwd)
            self.masker.learn(session.title)
            own = exported.get(session.id)
            for each in self._transcripts.keep(own) if own else transcript.stream(session):
                self.masker.learn_entry(each.entry)
                yield b""
        for session in self.tree:
            worktree = WorktreePatch.of(session)
            if patch := worktree.patch() if worktree else read_patch(session):
                self._patches[session.id] = patch
                self.masker.learn(patch)
        for branch in {session.branch for session in self.tree if session.branch}:
            self.masker.learn_branch(branch)
        for session in self.tree:
            description = describe(session, self.masker, self.privacy)
            self.totals[session.id] = SessionTotals(session.id, description, self.privacy)

    def _events(self, session: Session) -> Replay:
        entries, children = self._transcripts.read(session), self._children[session.id]
        return Replay(session, entries, children, self.totals[session.id], self.masker)

    def _replay(self, session: Session, spool: Spool) -> Iterator[bytes]:
        yield from self._prepare()
        yield from spool.record(session.id, self._events(session))

    def _compute_totals(self, sessions: Iterable[Session]) -> None:
        for session in sessions:
            deque(self._events(session), maxlen=0)

    def _summary(self, session: Session) -> str:
        if worktree := WorktreePatch.of(session):
            self.totals[session.id].head_commit = worktree.head_commit
        elif imported_commit := head_commit(session):
            self.totals[session.id].head_commit = self.masker.text(imported_commit)
        self.totals[session.id].project_check = self._project_check(session)
        ordered, pending = [], [session]
        while pending:
            ordered.append(self.totals[pending.pop().id])
            pending += reversed(self._children[ordered[-1].session_id])
        return summarize(ordered)

    def _project_check(self, session: Session) -> ProjectCheck | None:
        worktree = session.driven["workspace"].get("worktree") if session.driven else None
        result = check_results.load(check_results.review_folder(session.id, worktree))
        if not (result and result.ended_at):
            return None
        return ProjectCheck(
            command=self.masker.text(result.command),
            status=result.status(),
            exit_code=result.exit_code,
            ended_at=rfc3339(result.ended_at),
            files_hash=f"sha256:{result.fingerprint}",
        )

    def _patch(self, session: Session, spool: Spool) -> Iterator[BundleFile]:
        if self.privacy == "hashes":
            return
        totals = self.totals[session.id]
        if patch := self._patches.get(session.id):
            self.masker.location = (session.id, None)
            yield self._file(session, layout.PATCH, [self.masker.text(patch)])
        elif totals.files:
            yield self._file(session, layout.PATCH, recorded_patch(totals, spool))

    def _receipt(self, session: Session, children: list[Session]) -> bytes:
        totals, hashes = self.totals[session.id], self._hashes
        described = totals.description
        receipt = Receipt(
            session_id=session.id,
            policy_bundle_id=layout.POLICY_BUNDLE_ID,
            started_at=described.started_at,
            completed_at=None if described.snapshot else described.updated_at,
            tool_calls=totals.tool_calls,
            verification=VerificationRecord(
                [check.command for check in totals.checks],
                [check.exit_code for check in totals.checks],
            ),
            producer=layout.PRODUCER,
            bundle_version=layout.FORMAT_VERSION,
            privacy=self.privacy,
            snapshot=described.snapshot,
            top_session_id=self._top.id,
            parent_id=described.parent_id,
            agent=described.agent,
            agent_version=described.agent_version,
            status=described.status,
            reason=described.reason,
            models=sorted(totals.models),
            tokens=totals.tokens,
            cost_usd=totals.cost_usd,
            base_commit=described.base_commit,
            head_commit=totals.head_commit,
            check=totals.project_check or UNSET,
            replay_hash=hashes[session.id][layout.REPLAY],
            trajectory_hash=hashes[session.id][layout.REPLAY],
            files=hashes[session.id],
            children=[Child(child.id, hashes[child.id][layout.RECEIPT]) for child in children],
        )
        return receipt.sealed()

    def _file(self, session: Session, name: str, parts: Iterable[str | bytes]) -> BundleFile:
        def chunks() -> Iterator[bytes]:
            running = RunningHash()
            for chunk in _joined(parts):
                running.add(chunk)
                yield chunk
            self._hashes[session.id][name] = str(running)

        return BundleFile(session.id, name, chunks())


def _joined(parts: Iterable[str | bytes]) -> Iterator[bytes]:
    """In larger chunks, since each has a cost of its own to hash, to pack and to write."""
    held: list[bytes] = []
    size = 0
    for part in map(_encoded, parts):
        held.append(part)
        size += len(part)
        if size >= _CHUNK_BYTES or len(held) >= _CHUNK_PARTS:
            yield b"".join(held)
            held, size = [], 0
    yield b"".join(held)


def _encoded(part: str | bytes) -> bytes:
    return part.encode(errors="replace") if isinstance(part, str) else part
