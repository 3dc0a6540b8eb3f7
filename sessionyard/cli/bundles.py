"""`session export`, `session import` and `verify`."""

import sys
from argparse import Namespace
from pathlib import Path

from sessions_app.bundle_format import signatures
from sessions_app.core.errors import NotFound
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
    export.add_argument("--sign", action="store_true", help="sign it with your SSH key")
    export.add_argument("--key", type=Path, metavar="FILE", help="sign it with this SSH key")
    importing = commands.add("session import", "add a bundle's sessions, read-only", import_bundle)
    importing.add_argument("path", type=Path, help="a folder, a zip or an ATIF trajectory")
    verify = commands.add("verify", "check a bundle's hashes and signature", verify_bundle)
    verify.add_argument("path", type=Path, help="a folder or zip")
    verify.add_argument(
        "--signers",
        type=Path,
        metavar="FILE",
        help="require a signer from this allowed_signers file",
    )


def export_bundle(arguments: Namespace) -> None:
    bring_up_to_date()
    from sessions_app.bundles.export import packing
    from sessions_app.bundles.export.exporter import Export
    from sessions_app.queries import find_session

    export = Export(find_session(arguments.id), arguments.privacy, arguments.mask)
    key = signatures.signing_key(arguments.key) if arguments.sign or arguments.key else None
    output = arguments.output.expanduser()
    if output.suffix.lower() == ".zip":
        packing.write_zip(export.files(key), output)
    else:
        packing.write_folders(export.files(key), output)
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

    required = arguments.signers and arguments.signers.expanduser()
    if required and not required.is_file():
        raise NotFound(f"{required} does not exist.")
    with open_package(arguments.path.expanduser()) as package:
        report = verify(package, required or signatures.default_signers())
    for top in report.tops() if required else ():
        if not (top.signer and top.signer.name):
            fault = (
                f"signed by {top.signer}, which {required} does not allow"
                if top.signer
                else "unsigned"
            )
            report.problems.append(f"{top.folder}: {fault}")
    _warn(report.warnings)
    for problem in report.problems:
        print(printable(f"FAILED {problem}"))
    if report.problems:
        return 1
    print(f"OK: the files of {counted(len(report.sessions), 'session')} agree with their hashes.")
    print(printable(report.describe_signers()))
    return 0


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        print(printable(f"warning: {warning}"), file=sys.stderr)
