"""`session export`, `session import` and `verify`."""

import sys
from argparse import Namespace
from pathlib import Path

from sessions_app.core.text import counted, printable
from sessions_app.redaction.privacy import DEFAULT_PRIVACY, PRIVACY_LEVELS
from sessionyard.cli.commands import Commands, add_session_id
from sessionyard.cli.index import bring_up_to_date


def register(commands: Commands) -> None:
    export = commands.add("session export", "write a session's tree as a bundle", export_bundle)
    add_session_id(export)
    export.add_argument("--output", type=Path, required=True, help="a folder, or a .zip file")
    export.add_argument("--privacy", choices=PRIVACY_LEVELS, default=DEFAULT_PRIVACY)
    export.add_argument(
        "--mask", action="append", default=[], metavar="WORD", help="mask this too; repeatable"
    )
    for name, summary, handler in (
        ("session import", "verify a bundle and add its sessions, read-only", import_bundle),
        ("verify", "check a bundle against its hashes", verify_bundle),
    ):
        commands.add(name, summary, handler).add_argument("path", type=Path, help="a folder or zip")


def export_bundle(arguments: Namespace) -> None:
    bring_up_to_date()
    from sessions_app.bundles.export import packing
    from sessions_app.bundles.export.exporter import Export
    from sessions_app.queries import find_session

    export = Export(find_session(arguments.id), arguments.privacy, arguments.mask)
    output = arguments.output.expanduser()
    if output.suffix.lower() == ".zip":
        packing.write_zip(export.files(), output)
    else:
        packing.write_folders(export.files(), output)
    print(
        printable(
            f"Exported {counted(len(export.tree), 'session')} to {output} ({arguments.privacy})."
        )
    )
    if export.snapshot:
        print("The session is still open, so the bundle is marked as a snapshot.")


def import_bundle(arguments: Namespace) -> None:
    from sessions_app.bundles.imports.importer import import_package
    from sessions_app.bundles.imports.package import open_package

    with open_package(arguments.path.expanduser()) as package:
        imported = import_package(package)
    bring_up_to_date()
    from sessions_app.models import Session

    shown = Session.objects.filter(id__in=imported.top_ids).values_list("id", "held_in")
    _warn(imported.all_warnings(shown))
    print("\n".join(imported.describe()))


def verify_bundle(arguments: Namespace) -> int:
    from sessions_app.bundles.imports.package import open_package
    from sessions_app.bundles.imports.verify import verify

    with open_package(arguments.path.expanduser()) as package:
        report = verify(package)
    _warn(report.warnings)
    for problem in report.problems:
        print(printable(f"FAILED {problem}"))
    if report.problems:
        return 1
    print(f"OK: the files of {counted(len(report.sessions), 'session')} agree with their hashes.")
    return 0


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        print(printable(f"warning: {warning}"), file=sys.stderr)
