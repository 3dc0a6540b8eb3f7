"""`sessionyard connect` and `disconnect`: our entries in the agents' own settings."""

import sys
from argparse import Namespace
from itertools import groupby
from typing import TYPE_CHECKING

from sessions_app.core import paths
from sessions_app.core.errors import UserError
from sessions_app.core.text import printable
from sessionyard.cli.commands import Commands, confirmed

if TYPE_CHECKING:
    from agents_app.connect.plans import Plan

_DETAIL_LENGTH = 2000  # longer is a whole file


def register(commands: Commands) -> None:
    parser = commands.add("connect", "let the page answer and steer agents in terminals", connect)
    parser.add_argument(
        "agents", nargs="*", metavar="AGENT", help="default: all that are installed"
    )
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument("--dry-run", action="store_true", help="only show what would change")
    parser = commands.add("disconnect", "take out what connect added", disconnect)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="default: all")


def connect(options: Namespace) -> int:
    from agents_app.connect.plans import chosen_profiles, plan_connect

    plans = list(map(plan_connect, chosen_profiles(options.agents)))
    if not plans:
        raise UserError("No agent that can be connected is installed. Name one to do it anyway.")
    for plan in plans:
        _show(plan, "already connected")
    if any(plan.changes for plan in plans) and not options.dry_run:
        no_terminal = "Nothing was changed. Add --yes to make these changes without a terminal."
        if not (options.yes or confirmed("Make these changes?", no_terminal)):
            raise UserError("Nothing was changed.")
        _apply(plans)
        print("Connected. It applies to agents that you start from now on.")
    return int(any(plan.problem for plan in plans))


def disconnect(options: Namespace) -> int:
    from agents_app.connect.plans import chosen_profiles, plan_disconnect

    plans = list(map(plan_disconnect, chosen_profiles(options.agents, installed_only=False)))
    for plan in plans:
        _show(plan, "not connected")
    _apply(plans)
    return int(any(plan.problem for plan in plans))


def _show(plan: "Plan", when_unchanged: str) -> None:
    if plan.problem:
        print(printable(f"{plan.profile.label} is left alone: {plan.problem}"), file=sys.stderr)
        return
    lines = [f"{plan.profile.label}: {'' if plan.changes else when_unchanged}".rstrip()]
    for path, changes in groupby(plan.changes, key=lambda change: change.path):
        lines.append(f"  {path}")
        for change in changes:
            is_short = 0 < len(change.detail) < _DETAIL_LENGTH
            lines.append(f"    {change.action}" + (f": {change.detail}" if is_short else ""))
    print(printable("\n".join([*lines, *(f"  ! {note}" for note in plan.notes)])))


def _apply(plans: list["Plan"]) -> None:
    for plan in plans:
        if plan.changes:
            paths.prepare()
            plan.apply()
