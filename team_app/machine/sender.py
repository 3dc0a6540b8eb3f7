"""Make the server's copy equal to this machine's index. Use it on one thread, for one link.

Nothing is remembered on disk. The server says which trees it has complete, by their stamps, and
what it has of any other, by a digest of each record. Whatever differs is sent. That one comparison
covers a lost answer, a rebuilt cache, a restored backup and a secret that was recognised late.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice

from django.db.models import QuerySet

from sessions_app import transcript
from sessions_app.core import marks
from sessions_app.core.errors import TooLarge
from sessions_app.models import EntryRow, Session
from sessions_app.redaction.masker import Masker
from team_app.machine import records, trees
from team_app.machine.membership import Membership
from team_app.machine.outbox import Outbox, Refused
from team_app.machine.projects import Project
from team_app.protocol import Answer, Ask, Batch, Hello, Holdings, Inventory, Request, SessionUpdate

_REMEMBERED_TREES = 64
_CALL_BYTES, _REMOVAL_BYTES = 150, 25
_IDS_PER_QUERY = 500


@dataclass
class _Progress:
    """How far one session has been looked at, and what the server has of it."""

    held: Inventory
    learned: tuple[int, int] | None = None  # the session's epoch and revision, as for `sent`
    sent: tuple[int, int] | None = None
    state: str = ""


@dataclass
class _RememberedTree:
    """Kept for the trees that are being worked on, so that an append costs only itself."""

    masker: Masker
    masked_with: int = -1  # Masker.learned
    branches: set[str] = field(default_factory=set)
    sessions: dict[str, _Progress] = field(default_factory=dict)


class Sender:
    def __init__(
        self,
        member: Membership,
        post: Callable[[Request], Future[Answer]],
        check_link: Callable[[], None],
    ) -> None:
        self._member, self._outbox, self._check_link = member, Outbox(post), check_link
        self._held = Holdings({}, {})
        self._remembered: dict[str, _RememberedTree] = {}
        self._due: dict[str, bool] = {}  # by root, whether it has just changed; the last goes first
        self.refused: dict[str, str] = {}

    @property
    def waiting(self) -> int:
        return len(self._due)

    def greet(self) -> None:
        holdings = self._outbox.ask(Hello(allow_control=self._member.allow_control))
        assert isinstance(holdings, Holdings)
        self._held = holdings
        self._remembered.clear()

    def compare(self) -> None:
        """Find every tree of which the server's stamp is not the current one."""
        due = []
        for root_id, members in trees.by_root(trees.sendable()).items():
            tree = trees.wanted_part(members, self._held.unwanted)
            if tree and self._held.stamps.get(tree[0].id) != trees.stamp(tree, self._member.salt):
                due.append((max(each.updated_at for each in tree), root_id))
        self._due = {root_id: False for _, root_id in sorted(due)}
        self._delete(set(self._held.stamps))

    def notice(self, changed: set[str]) -> None:
        roots: dict[str, int] = {}
        absent = set(changed)
        for some in _in_groups(changed):
            rows = trees.sendable().filter(id__in=some)
            for session_id, root_id, time in rows.values_list("id", "root__id", "updated_at"):
                roots[root_id] = max(time, roots.get(root_id, 0))
                absent.discard(session_id)
        is_live = len(roots) <= _REMEMBERED_TREES  # more at once are a store being read
        for root_id in sorted(roots, key=roots.__getitem__):
            self._due[root_id] = self._due.pop(root_id, False) or is_live
        if absent := absent & self._held.stamps.keys():
            self._delete(absent)

    def send_next(self) -> None:
        """Send the trees that have just changed, and then the newest one of the backlog."""
        live = [root_id for root_id, is_live in self._due.items() if is_live]
        backlog = (root_id for root_id in reversed(self._due) if not self._due[root_id])
        for root_id in [*live, *islice(backlog, 1)]:
            self._send_despite_refusals(root_id, self._due.pop(root_id))
        if live or not self._due:
            self._settle()

    def _settle(self) -> None:
        try:
            self._outbox.settle()
        except Refused as refusal:
            if refusal.is_stale:
                raise
            self._give_up(refusal.root_id, str(refusal))

    def _send_despite_refusals(self, root_id: str, is_live: bool) -> None:
        try:
            self._send_tree(root_id, is_live)
        except TooLarge as error:  # more secrets than the masker can hold
            self._give_up(root_id, str(error))
        except Refused as refusal:
            if refusal.is_stale:
                raise
            self._give_up(refusal.root_id, str(refusal))
            if refusal.root_id != root_id:  # the answer was to the tree before
                self._remembered.pop(root_id, None)
                self._due[root_id] = is_live

    def _give_up(self, root_id: str, reason: str) -> None:
        """It is tried again when it changes, and on the next link."""
        self._remembered.pop(root_id, None)
        self.refused[root_id] = reason

    def _delete(self, candidates: set[str]) -> None:
        """Absence alone proves nothing: the cache may be half rebuilt."""
        gone = candidates & marks.load().deleted
        for some in _in_groups(set(gone)):
            gone -= set(trees.sendable().filter(id__in=some).values_list("id", flat=True))
        for some in _in_groups(gone):
            self._settle()
            self._outbox.ask(Batch(deleted=some))
        for session_id in gone:
            del self._held.stamps[session_id]
            self._forget(session_id)

    def _forget(self, session_id: str) -> None:
        for tree in self._remembered.values():
            tree.sessions.pop(session_id, None)

    def _send_tree(self, root_id: str, is_live: bool) -> None:
        members = list(trees.sendable().filter(root__id=root_id))
        tree = trees.wanted_part(members, self._held.unwanted)
        if not tree:
            return
        self._outbox.begin(root_id, is_live)
        remembered = self._remember(root_id)
        self._learn(remembered, members)
        is_whole, scopes = True, dict[str | None, str]()
        for session in tree:
            project = Project.at(session.project_path)
            scope = project.scope(self._member.salt)
            scopes[session.id] = scope if scopes.get(session.parent_id, scope) == scope else ""
            progress = remembered.sessions[session.id]
            if progress.state != trees.state_of(session):
                update = SessionUpdate(
                    id=session.id,
                    parent_id=session.parent_id if session.parent_id in scopes else None,
                    header=records.header(
                        session, project, remembered.masker, self._member.machine
                    ),
                    scope=scopes[session.id],
                    has_store=session.source_id is not None,
                    is_new=not progress.held.exists,
                )
                is_whole &= self._send_session(session, update, progress, remembered.masker)
        self._finish(tree, is_whole)
        self.refused.pop(root_id, None)
        if not (is_live or any(each.is_open for each in tree)):
            del self._remembered[root_id]
        while len(self._remembered) > _REMEMBERED_TREES:
            del self._remembered[next(iter(self._remembered))]

    def _finish(self, tree: list[Session], is_whole: bool) -> None:
        batch = self._outbox.batch
        # A transcript that was read before its journal was sent under its store's id.
        batch.deleted = [
            each.store_id
            for each in tree
            if each.store_id != each.id and self._held.stamps.pop(each.store_id, None) is not None
        ]
        if is_whole:
            batch.stamps = {tree[0].id: trees.stamp(tree, self._member.salt)}
        if batch.sessions or batch.deleted:
            self._outbox.flush()

    def _remember(self, root_id: str) -> _RememberedTree:
        remembered = self._remembered.pop(root_id, None)
        if remembered is None:
            remembered = _RememberedTree(Masker("redacted"))
            remembered.masker.learn({"token": self._member.credential})
        self._remembered[root_id] = remembered
        return remembered

    def _learn(self, tree: _RememberedTree, members: list[Session]) -> None:
        """The masker's first pass. If it finds something new, all that was sent is masked again."""
        for session in members:
            if session.id not in tree.sessions:
                self._forget(session.id)  # it may have moved here from another tree
                tree.sessions[session.id] = _Progress(self._inventory(session.id))
            progress = tree.sessions[session.id]
            if progress.state == trees.state_of(session):
                continue
            records.learn_header(tree.masker, session)
            is_readable = True
            for page in records.pages(_rows_since(session, progress.learned)):
                self._check_link()
                for loaded in page:
                    tree.masker.learn_entry(loaded.entry)
                    is_readable &= not loaded.damage
            progress.learned = (session.epoch, session.revision) if is_readable else None
        if tree.masked_with != tree.masker.learned:
            tree.masked_with = tree.masker.learned
            tree.branches.clear()
            for progress in tree.sessions.values():
                progress.sent, progress.state = None, ""
        for branch in {each.branch for each in members if each.branch} - tree.branches:
            tree.masker.learn_branch(branch)
            tree.branches.add(branch)

    def _inventory(self, session_id: str) -> Inventory:
        if session_id not in self._held.stamps:
            return Inventory()
        inventory = self._outbox.ask(Ask(session_id))
        assert isinstance(inventory, Inventory)
        return inventory

    def _send_session(
        self, session: Session, update: SessionUpdate, progress: _Progress, masker: Masker
    ) -> bool:
        """False if an entry could not be read. The server then keeps what it has of that one."""
        held, outbox = progress.held, self._outbox
        outbox.room_for(update, 0)
        held.exists = True
        self._held.stamps.setdefault(session.id, "")
        is_whole, seen = True, set[int]()
        for page in records.pages(_rows_since(session, progress.sent)):
            self._check_link()
            seen.update(loaded.row.seq for loaded in page)
            is_whole &= not any(loaded.damage for loaded in page)
            for loaded in page:
                if loaded.row.revision > session.revision:  # replaced since the first pass
                    masker.learn_entry(loaded.entry)
            for record, size in records.entry_records(session, page, masker):
                if held.entries.get(record.seq) != record.digest:
                    outbox.room_for(update, size).entries.append(record)
                    held.entries[record.seq] = record.digest
        if not (progress.sent and progress.sent[0] == session.epoch):
            for seq in held.entries.keys() - seen:
                outbox.room_for(update, _REMOVAL_BYTES).removed_entries.append(seq)
                del held.entries[seq]
        calls = {record.key: record for record in records.call_records(session, masker)}
        for key, call in calls.items():
            if held.calls.get(key) != call.digest:
                outbox.room_for(update, _CALL_BYTES).calls.append(call)
        for key in held.calls.keys() - calls.keys():
            outbox.room_for(update, _REMOVAL_BYTES).removed_calls.append(key)
        held.calls = {key: call.digest for key, call in calls.items()}
        progress.sent = (session.epoch, session.revision) if is_whole else None
        progress.state = trees.state_of(session) if is_whole else ""
        return is_whole


def _rows_since(session: Session, seen: tuple[int, int] | None) -> QuerySet[EntryRow]:
    rows = transcript.rows(session).filter(seq__lt=session.entry_count)
    return rows.filter(revision__gt=seen[1]) if seen and seen[0] == session.epoch else rows


def _in_groups(session_ids: Iterable[str]) -> list[list[str]]:
    ordered = sorted(session_ids)
    return [ordered[n : n + _IDS_PER_QUERY] for n in range(0, len(ordered), _IDS_PER_QUERY)]
