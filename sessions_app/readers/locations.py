"""Where agents keep their stores, as data: a store can be looked for without loading its reader."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

Environment = Mapping[str, str]
_VSCODE_VARIANTS = ("Code", "Code - Insiders", "Code - OSS", "VSCodium", "Cursor", "Windsurf")
_VSCODE_SERVERS = (".vscode-server", ".vscode-server-insiders", ".vscode-remote", ".cursor-server")


class Location:
    """One folder or file, given as choices: "$NAME/below", then "~/below".

    The first choice whose variable is set is used. Sources names a location that does not exist
    only if it is `usual`, which those of other platforms and of rare variants are not.
    """

    def __init__(self, *choices: str, usual: bool = True) -> None:
        if not all(choice.startswith(("$", "~/")) for choice in choices):
            raise ValueError(f"a location begins with $ or ~/: {choices}")
        self.choices, self.usual = choices, usual

    def __call__(self, home: Path, environ: Environment) -> Path | None:
        for choice in self.choices:
            start, _, below = choice.partition("/")
            if start == "~":
                return home / below
            if value := environ.get(start[1:]):
                return Path(os.path.expanduser(value), below).absolute()  # noqa: PTH111
        return None


# A function serves where an agent's rule is more than a choice between variables.
Locator = Location | Callable[[Path, Environment], Path | None]


@dataclass(frozen=True)
class Registration:
    """All that is known of a reader before it is loaded."""

    label: str
    reader: str  # "package.module:Class"
    locations: tuple[Locator, ...] = ()
    in_projects: tuple[str, ...] = ()  # stores below a directory that some session ran in
    records_usage: bool = True  # False where it may not: a session without any is then unknown

    def roots(self, home: Path, environ: Environment, usual_only: bool = False) -> list[Path]:
        """The stores to look in, whether they exist or not."""
        wanted = (each for each in self.locations if not usual_only or getattr(each, "usual", True))
        return list(dict.fromkeys(filter(None, (locate(home, environ) for locate in wanted))))


def app_config(below: str, usual: bool = True) -> tuple[Location, ...]:
    """A desktop application's settings folder on Linux, macOS and Windows."""
    is_macos = sys.platform == "darwin"
    return (
        Location(f"$XDG_CONFIG_HOME/{below}", f"~/.config/{below}", usual=usual and not is_macos),
        Location(f"~/Library/Application Support/{below}", usual=usual and is_macos),
        Location(f"~/AppData/Roaming/{below}", usual=False),
    )


def xdg_data(below: str) -> Location:
    return Location(f"$XDG_DATA_HOME/{below}", f"~/.local/share/{below}")


def vscode(below: str, usual: bool = True) -> tuple[Location, ...]:
    """A path below the User folder of VS Code, its variants and their remote servers."""
    desktop = (
        app_config(f"{name}/User/{below}", usual and name == "Code") for name in _VSCODE_VARIANTS
    )
    remote = (Location(f"~/{name}/data/User/{below}", usual=False) for name in _VSCODE_SERVERS)
    return (*(location for platforms in desktop for location in platforms), *remote)


def named_database(program: str) -> Locator:
    """Such as OPENCODE_DB, unless it names a database that the data folder's own scan finds."""

    def locate(home: Path, environ: Environment) -> Path | None:
        data, named = xdg_data(program)(home, environ), environ.get(f"{program.upper()}_DB", "")
        if data is None or named in ("", ":memory:"):
            return None
        path = data / named
        has_usual_name = path.name == f"{program}.db" or path.match(f"{program}-?*.db")
        return None if path.parent == data and has_usual_name else path

    return locate
