"""Trees as the rows of a list, on Now and in History."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from sessions_app.models import Session
from sessions_app.pages.trees import Node

_ROWS_A_TREE = 25
_fields = attrgetter(*(field.attname for field in Session._meta.fields))


class Row(NamedTuple):
    node: Node
    opens: bool  # the rows that follow are its children
    closes: range  # one step for each list of children that ends here


class Tree(NamedTuple):
    top: Node
    rows: list[Row]
    left_out: int

    @property
    def state(self) -> str:
        """Differs whenever the tree would be shown differently."""
        fields = [_fields(row.node.session) for row in self.rows]
        return str(hash(repr((fields, self.top.size, self.top.cost, self.top.unpriced_calls))))


def listed(tops: Iterable[Node]) -> list[Tree]:
    """Flat, since a template that included itself would limit the depth."""
    trees = []
    for top in tops:
        nodes = top.selection(_ROWS_A_TREE)
        next_levels = [node.level for node in nodes[1:]] + [0]
        rows = [
            Row(node, following > node.level, range(node.level - following))
            for node, following in zip(nodes, next_levels, strict=True)
        ]
        trees.append(Tree(top, rows, top.size - len(nodes)))
    return trees
