"""`sessionyard doctor`: stores, agents, and what to do about each problem."""

import shutil
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sessions_app.core.text import counted, printable
from sessionyard.cli.commands import Commands
from sessionyard.cli.index import bring_up_to_date

if TYPE_CHECKING:
    from agents_app.profiles.registry import Profile
    from sessions_app.reports.stores import StoreReport, StoresReport

DETAILS_SHOWN = 10


def register(commands: Commands) -> None:
    parser = commands.add("doctor", "list stores and agents, and what to do about problems", doctor)
    parser.add_argument(
        "--all", action="store_true", help=f"list each problem's files, not only {DETAILS_SHOWN}"
    )


def doctor(options: Namespace) -> None:
    bring_up_to_date()
    from agents_app.profiles.registry import profiles
    from sessions_app.reports.stores import report_stores

    seen, most = report_stores(), None if options.all else DETAILS_SHOWN
    sections = {
        "Stores": [line for store in seen.found for line in _store_lines(store, most)],
        "Also looked in": [f"{each.name}: {each.root}: {each.vacancy}" for each in seen.vacant],
        "Ralph": list(_ralph_lines(seen)),
        "Agents": [line for profile in profiles().values() for line in _agent_lines(profile)],
        "Terminals": list(_terminal_lines()),
        "Sessionyard": list(_own_lines(seen)),
    }
    blocks = ("\n  ".join((title, *lines)) for title, lines in sections.items() if lines)
    print(printable("\n\n".join(blocks)))


def _store_lines(store: "StoreReport", most: int | None) -> Iterator[str]:
    label = f" [{store.label}]" if store.label else ""
    parts = [counted(store.subagents, "subagent")] if store.subagents else []
    parts += [f"{store.archived:,} only in the archive"] if store.archived else []
    among = f" ({', '.join(parts)})" if parts else ""
    yield f"{store.name}{label}: {store.root}: {counted(store.sessions, 'session')}{among}"
    for finding in store.findings:
        yield f"  ! {finding.what}. {finding.remedy}"
        shown = finding.details[:most]
        yield from (f"      {' '.join(detail.splitlines())}" for detail in shown)
        if left_out := len(finding.details) - len(shown):
            yield f"      and {left_out:,} more; --all lists them"


def _ralph_lines(seen: "StoresReport") -> Iterator[str]:
    for overview in seen.ralph_lists:
        if overview.error:
            yield f"! {overview.error}. Fix or restore the file; Sessionyard never writes it."
            continue
        iterations = sum(len(run.links) for run in overview.runs)
        unlinked = sum(run.unlinked_count for run in overview.runs)
        yield (
            f"{overview.ralph_list.path}: {counted(len(overview.runs), 'run')}, "
            f"{counted(iterations, 'iteration')}"
            f"{f', {unlinked:,} without a session' if unlinked else ''}"
        )


def _agent_lines(profile: "Profile") -> Iterator[str]:
    """Only programs are looked for: a login cannot be checked without reading credentials."""
    if program := profile.program():
        login = f" (to log in, run `{profile.login}`)" if profile.login else ""
        yield f"{profile.label}: found at {program}{login}"
        return
    lacks_only_adapter = profile.adapter and shutil.which(profile.cli)
    yield f"{profile.label}: {'its ACP adapter is missing' if lacks_only_adapter else 'not found'}"
    yield f"  ! {profile.missing()}"
    if profile.adapter and not lacks_only_adapter:
        yield f"    For `{profile.cli}` itself, run `{profile.install}`."


def _terminal_lines() -> Iterator[str]:
    from agents_app.connect.plans import chosen_profiles, plan_connect, plan_disconnect

    for profile in chosen_profiles():
        plan, remedy = plan_connect(profile), f"Run `sessionyard connect {profile.name}`."
        if plan.problem:
            yield f"{profile.label}: ! {plan.problem}"
        elif not plan.changes:
            yield f"{profile.label}: connected"
            yield from (f"  ! {note}" for note in plan.notes)
            if profile.terminal.screen and not shutil.which("tmux"):
                yield "  ! tmux is not on PATH, so its turns cannot be stopped from the page."
        elif plan_disconnect(profile).changes:
            yield f"{profile.label}: ! connected only in part, or by another installation. {remedy}"
        else:
            yield f"{profile.label}: not connected. {remedy}"


def _own_lines(seen: "StoresReport") -> Iterator[str]:
    from django.template.defaultfilters import filesizeformat

    def size(count: int) -> str:
        return filesizeformat(count).replace("\N{NO-BREAK SPACE}", " ")

    yield f"Home: {seen.home}"
    yield f"Config: {seen.config_path}{'' if seen.config_path.exists() else ' (not there)'}"
    yield f"Index: {size(seen.index_bytes)}"
    yield f"Archive: {size(seen.archive_bytes)}"
    if not seen.archiving:
        yield "  ! Archiving is off, so a session is lost when its agent deletes it."
        yield "    Set enabled = true under [archive] in the config to keep them."
    if seen.watch_mode.startswith("polling"):
        yield f"! The server last learnt of changes by {seen.watch_mode}."
        yield "  On Linux, raise fs.inotify.max_user_watches and max_user_instances with sysctl."
    if not shutil.which("git"):
        yield "! git is not on PATH. Install it to give tasks worktrees of their own."
