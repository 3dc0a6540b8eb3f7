"""One of the user's settings files, edited in memory and then replaced whole."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agents_app.connect import jsonc
from agents_app.connect.jsonc import Key
from agents_app.permissions import config_files
from sessions_app.core import paths
from sessions_app.core.entries import Json
from sessions_app.core.errors import Conflict


class UserText:
    """`text` is None for a file that does not exist, or is to be deleted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = self._original = self._read()

    @property
    def is_changed(self) -> bool:
        return self.text != self._original

    def require_writable(self) -> None:
        target = self.path.resolve()
        if target.exists() and not os.access(target, os.W_OK):
            raise Conflict(f"{target} is read-only.")

    def save(self) -> None:
        """A symbolic link stays one, and the file keeps its mode."""
        if self._read() != self._original:
            raise Conflict(f"{self.path} has changed meanwhile, and was left alone. Try again.")
        target = self.path.resolve()
        try:
            if self.text is None:
                target.unlink()
                return
            mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
            paths.write_atomically(target, self.text.encode())
            target.chmod(mode)
        except OSError as error:
            raise Conflict(f"{target} cannot be written: {error.strerror}.") from None

    def _read(self) -> str | None:
        try:
            return self.path.read_bytes().decode()
        except FileNotFoundError:
            return None
        except (OSError, UnicodeDecodeError) as error:
            raise Conflict(f"{self.path} cannot be read: {error}.") from None


class SettingsFile(UserText):
    """JSON with comments, or TOML. Each edit is checked by parsing its result."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._is_toml = path.suffix == ".toml"
        self.values = self._parse()

    def get(self, keys: Sequence[Key]) -> Any:
        return config_files.lookup(self.values, *map(str, keys))

    def add(self, container: Sequence[str], key: str | None, value: object) -> None:
        """Add a member to an existing object, or with no key to an existing array."""
        wanted = self.get(container)
        if not isinstance(wanted, list if key is None else dict):
            kind = "a list" if key is None else "an object"
            raise Conflict(f"{self.path}: {'.'.join(container)} is not {kind}.")
        if isinstance(wanted, list):
            wanted.append(value)
        else:
            wanted[key] = value
        if self._is_toml:
            self._edit_toml([*container, str(key)], value)
        else:
            is_blank = not (self.text or "").strip("\ufeff \r\n")
            self._edit(jsonc.add, "{}\n" if is_blank else self.text, container, key, value)

    def remove(self, path: Sequence[Key]) -> None:
        del self.get(path[:-1])[path[-1]]
        if self._is_toml:
            self._edit_toml(list(map(str, path)), None)
        else:
            self._edit(jsonc.remove, self.text, path)

    def _edit(self, edit: Any, *arguments: object) -> None:
        try:
            self.text = edit(*arguments)
        except (ValueError, KeyError, StopIteration):
            raise self._uneditable() from None
        if _without_empty_tables(self._parse()) != _without_empty_tables(self.values):
            raise self._uneditable()

    def _edit_toml(self, path: list[str], value: object) -> None:
        self._edit(_with_toml_table, self.text or "", path, value)

    def _parse(self) -> Json:
        text = (self.text or "").removeprefix("\ufeff")
        values = config_files.parse(text if text.strip() else "", toml=self._is_toml)
        if values is None:
            raise Conflict(f"{self.path} is not valid {'TOML' if self._is_toml else 'JSON'}.")
        return values

    def _uneditable(self) -> Conflict:
        return Conflict(f"{self.path} is written in a way that cannot be edited safely.")


def _without_empty_tables(values: Json) -> Json:
    """In TOML, a table that only held other tables goes with the last of them."""
    return {key: value for key, value in values.items() if value != {}}


def _with_toml_table(text: str, path: list[str], value: object) -> str:
    """Set a table, or with None remove it. A new one is appended, so that removing it is exact."""
    import tomlkit  # only `connect` needs it

    mark, newline = text[: text.startswith("\ufeff")], "\r\n" if "\r\n" in text else "\n"
    document = tomlkit.parse(text.removeprefix(mark))
    if len(path) == 1:  # the parent is implied by the table that is added to it
        return text
    parent, name = path
    nested = {parent: {name: document[parent][name].unwrap() if value is None else value}}
    block = (newline if text else "") + tomlkit.dumps(nested).replace("\n", newline)
    is_inline = isinstance(document.get(parent), tomlkit.items.InlineTable)
    if value is not None and not is_inline:
        return text + block
    if value is None and (text.endswith(block) or text == block.removeprefix(newline)):
        return text[: max(len(text) - len(block), 0)]
    if value is None:
        del document[parent][name]
    else:
        document[parent][name] = value
    return mark + tomlkit.dumps(document)
