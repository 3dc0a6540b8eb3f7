"""Print figures beside their baselines and targets, as a Markdown table."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A lower figure is better. With neither bound, the row is only for information."""

    key: str
    label: str
    unit: str
    ratio: float | None = None  # the most that the figure may be, as a multiple of the baseline
    limit: float | None = None  # the most that it may be in itself

    def target(self) -> str:
        if self.ratio is not None:
            inverse = f" (1/{1 / self.ratio:.0f})" if self.ratio < 0.5 else ""
            return f"ratio ≤ {self.ratio:.3g}{inverse}"
        return "" if self.limit is None else f"≤ {self.limit:g} {self.unit}".strip()

    def met(self, figure: float, baseline: float | None) -> bool | None:
        """None where there is no target, or nothing to compare with."""
        if self.ratio is not None and baseline is not None:
            return math.isfinite(figure) and figure <= self.ratio * baseline
        return None if self.limit is None else figure <= self.limit


def table(
    rows: Iterable[Row],
    baselines: Mapping[str, float],
    figures: Mapping[str, float],
    names: tuple[str, str],
) -> str:
    """Rows without a figure are left out. `names` head the baselines' and the figures' columns."""
    lines = [["Measure", *names, "Ratio", "Target", "Met"]]
    for row in rows:
        if row.key in figures:
            figure, baseline = figures[row.key], baselines.get(row.key)
            verdict = {True: "yes", False: "NO", None: ""}[row.met(figure, baseline)]
            ratio = f"{figure / baseline:.3f}" if baseline else ""
            amounts = (_amount(baseline, row.unit), _amount(figure, row.unit))
            lines.append([row.label, *amounts, ratio, row.target(), verdict])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _amount(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if math.isinf(value):
        return "never"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}".strip()
