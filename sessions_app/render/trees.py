"""Build trees of sessions with each subtree's totals, and flatten them into rows for lists."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from sessions_app.core import clock
from sessions_app.models import Session
from sessions_app.queries import select

_MAX_INDENT = 6


@dataclass(eq=False)
class Node:
    session: Session
    level: int = 0
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    # Of the session and all below it:
    size: int = 1
    tokens: int = 0
    cost: float | None = None
    unpriced_calls: int = 0
    is_open: bool = False
    updated_at: int = 0

    @property
    def ended_at(self) -> int:
        return ended_at(self.session)

    @property
    def elapsed(self) -> int:
        return self.ended_at - self.session.started_at

    @property
    def indent(self) -> int:
        return min(self.level, _MAX_INDENT)

    @property
    def descendants(self) -> int:
        return self.size - 1

    @property
    def top(self) -> "Node":
        return [*self.ancestors(), self][0]

    def walk(self) -> Iterator["Node"]:
        """Each parent before its children."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def ancestors(self) -> list["Node"]:
        """From the top down."""
        found, node = [], self.parent
        while node:
            found.append(node)
            node = node.parent
        return found[::-1]

    def selection(self, limit: int, kept: "Node | None" = None) -> list["Node"]:
        """About `limit` of the tree: the open sessions, the newest others, and their ancestors."""
        nodes = list(self.walk())
        if len(nodes) <= limit:
            return nodes
        ranked = sorted(nodes, key=lambda node: (node.is_open, node.session.started_at))
        chosen = {self, *ranked[-limit:], *(node for node in nodes if node.is_open or node is kept)}
        chosen.update(*[node.ancestors() for node in chosen])
        return [node for node in nodes if node in chosen]


def ended_at(session: Session) -> int:
    """The time of the last entry; the current time if the session is busy, even if silent."""
    return max(clock.now(), session.updated_at) if session.is_busy else session.updated_at


def own_tokens(session: Session) -> int:
    cached = session.cache_read_tokens + session.cache_write_tokens
    return session.input_tokens + cached + session.output_tokens


def build_trees(tops: Iterable[Session]) -> list[Node]:
    """The subtree of each session, from one query."""
    tops = list(tops)
    relatives = Session.objects.filter(root__id__in={top.root_id for top in tops})
    by_parent = _by_parent(relatives.filter(visible=True, parent__isnull=False))
    return [_subtree(top, by_parent) for top in tops]


def locate(session: Session) -> Node:
    """The session's node, within the whole tree that it belongs to."""
    return _locate(session, _whole_tree(session.id))


def find(session_id: str) -> Node | None:
    """Like `locate`, and reads the session in the same query. None if it is not listed."""
    tree = _whole_tree(session_id)
    session = next((each for each in tree if each.id == session_id and each.visible), None)
    return _locate(session, tree) if session else None


def _whole_tree(session_id: str) -> list[Session]:
    return select(Session, "root_id = (SELECT root_id FROM session WHERE id = %s)", session_id)


def _locate(session: Session, tree: list[Session]) -> Node:
    tree = [session, *(each for each in tree if each.id != session.id)]
    by_parent = _by_parent(each for each in tree if each.visible)
    root = next((each for each in tree if each.id == session.root_id), session)
    found = (node for node in _subtree(root, by_parent).walk() if node.session is session)
    return next(found, None) or _subtree(session, by_parent)  # a session above it is hidden


def _by_parent(sessions: Iterable[Session]) -> dict[str | None, list[Session]]:
    by_parent = defaultdict(list)
    for session in sessions:
        by_parent[session.parent_id].append(session)
    return by_parent


def _subtree(top: Session, by_parent: dict[str | None, list[Session]]) -> Node:
    nodes = [Node(top)]
    for node in nodes:
        below = sorted(by_parent.get(node.session.id, ()), key=lambda s: (s.started_at, s.id))
        node.children = [Node(child, node.level + 1, node) for child in below]
        nodes += node.children
    for node in reversed(nodes):
        _total(node)
    return nodes[0]


def _total(node: Node) -> None:
    session, children = node.session, node.children
    costs = [session.cost_usd, *(child.cost for child in children)]
    known = [cost for cost in costs if cost is not None]
    node.cost = sum(known) if known else None
    node.size = 1 + sum(child.size for child in children)
    node.tokens = own_tokens(session) + sum(child.tokens for child in children)
    node.unpriced_calls = session.unpriced_calls + sum(child.unpriced_calls for child in children)
    node.updated_at = max([session.updated_at, *(child.updated_at for child in children)])
    node.is_open = session.is_open or any(child.is_open for child in children)


_ROWS_PER_TREE = 25
_fields = attrgetter(*(field.attname for field in Session._meta.fields))


class ListRow(NamedTuple):
    node: Node
    opens: bool  # the rows that follow are its children
    closes: range  # one step for each list of children that ends here


class ListedTree(NamedTuple):
    top: Node
    rows: list[ListRow]
    left_out: int

    @property
    def state(self) -> str:
        """Differs whenever the tree would be shown differently."""
        fields = [_fields(row.node.session) for row in self.rows]
        return str(hash(repr((fields, self.top.size, self.top.cost, self.top.unpriced_calls))))


def list_trees(tops: Iterable[Node]) -> list[ListedTree]:
    """Flat, since a template that included itself would limit the depth."""
    trees = []
    for top in tops:
        nodes = top.selection(_ROWS_PER_TREE)
        next_levels = [node.level for node in nodes[1:]] + [0]
        rows = [
            ListRow(node, following > node.level, range(node.level - following))
            for node, following in zip(nodes, next_levels, strict=True)
        ]
        trees.append(ListedTree(top, rows, top.size - len(nodes)))
    return trees
