"""`sessionyard usage`: tokens and estimated cost."""

from argparse import Namespace

from sessions_app.core.entries import Json
from sessions_app.core.text import printable
from sessionyard.cli.commands import Commands, print_json
from sessionyard.cli.dates import add_period, requested_days
from sessionyard.cli.index import bring_up_to_date
from sessionyard.cli.sessions import named_project

_COLUMNS = {
    "calls": "Calls",
    "input_tokens": "Input",
    "cache_read_tokens": "Cache read",
    "cache_write_tokens": "Cache write",
    "output_tokens": "Output",
}


def register(commands: Commands) -> None:
    parser = commands.add("usage", "add up tokens and estimated cost", usage, with_json=True)
    parser.add_argument("--by", choices=("day", "project", "agent", "model"), default="day")
    add_period(parser)
    parser.add_argument("--project", metavar="PROJECT", help="a name, or a path such as .")
    parser.add_argument("--agent", metavar="NAME")
    parser.add_argument("--model", metavar="NAME")


def usage(options: Namespace) -> None:
    bring_up_to_date(searches=False)
    from sessions_app.reports.usage import DIMENSIONS, total, usage_lines
    from sessions_app.reports.usage_json import totals_json, usage_rows

    only = {name: value for name in DIMENSIONS if (value := getattr(options, name))}
    if options.project:
        only["project"] = named_project(options.project)
    with requested_days(options) as period:
        lines = usage_lines(period, only)
    rows = usage_rows(lines, options.by)
    if options.json:
        print_json(rows)
        return
    table = [[options.by.capitalize(), *_COLUMNS.values(), "Estimated cost"]]
    table += [_cells(printable(row[options.by]) or "unknown", row) for row in rows]
    table.append(_cells("Total", totals_json(total(lines))))
    name_width, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    for name, *figures in table:
        print(name.ljust(name_width), *map(str.rjust, figures, widths), sep="  ")


def _cells(name: str, row: Json) -> list[str]:
    if row["cost_usd"] is None:
        cost = "unknown" if row["calls"] else "$0.00"
    else:
        cost = f"${row['cost_usd']:,.2f}{'+' if row['unpriced_calls'] else ''}"
    return [name, *(f"{row[column]:,}" for column in _COLUMNS), cost]
