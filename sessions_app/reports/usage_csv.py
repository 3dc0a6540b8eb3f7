"""Usage as CSV."""

import csv
import io
import re

from sessions_app.models import TOKEN_FIELDS
from sessions_app.reports.usage import UsageLine, totals_by

_NAMES = ("day", "agent", "model", "project", "project_path")
_FIGURES = ("calls", *TOKEN_FIELDS, "estimated_cost_usd", "unpriced_calls")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


def usage_csv(lines: list[UsageLine]) -> str:
    """One row for each day, agent, model and project. An unknown cost is an empty cell."""
    totals = totals_by(
        lines, lambda line: (str(line.day), line.agent, line.model, line.project_name, line.project)
    )
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow((*_NAMES, *_FIGURES))
    for names in sorted(totals):
        spend = totals[names]
        tokens = (getattr(spend, field) for field in TOKEN_FIELDS)
        cost = "" if spend.cost_usd is None else f"{spend.cost_usd:.6f}"
        writer.writerow((*map(_as_text, names), spend.calls, *tokens, cost, spend.unpriced_calls))
    return sheet.getvalue()


def _as_text(cell: str) -> str:
    return _FORMULA.sub(r"\1'", _CONTROL.sub(" ", cell))
