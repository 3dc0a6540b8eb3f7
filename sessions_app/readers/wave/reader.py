"""wave-agent's store, in each of its layouts."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from sessions_app.core import records
from sessions_app.core.entries import Entry, Json
from sessions_app.core.errors import UserError
from sessions_app.core.items import Item
from sessions_app.readers import fields
from sessions_app.readers.base import CONTEXT, Fetched, Problem, Source
from sessions_app.readers.files import FileReader, file_source, read_lines
from sessions_app.readers.formats import openai
from sessions_app.readers.wave import documents, messages
from sessions_app.readers.wave.conversation import WaveState, digest, parse_message
from sessions_app.readers.wave.workdir import find_workdir

_HOMES = (".wave", ".wave-code")
_SUBAGENT_PREFIX = "subagent-"  # of a JSONL file
_SUBAGENT_FOLDER = "subagent"
_SUBAGENT_MARK = " subagent"  # ends the signature, so that a change of prefixes is read again


class WaveReader(FileReader[WaveState]):
    version = 3 + openai.FORMAT_VERSION
    state_type = WaveState

    def watched_trees(self, root: Path) -> list[Path]:
        folders = [root / "sessions", root / "projects"]
        is_home = root.name in _HOMES or any(folder.is_dir() for folder in folders)
        # An extra store may be the folder of session files itself.
        return folders if is_home else [root]

    def source_at(self, root: Path, path: Path) -> Source | Problem | None:
        if path.suffix == ".jsonl":
            return file_source(path, key=path.stem.removeprefix(_SUBAGENT_PREFIX), rank=1)
        if path.suffix != ".json" or path.parent not in (root, root / "sessions"):
            return None
        try:
            subagent = _named_as_subagent(path.name)
        except UserError as error:
            return Problem(str(path), str(error))
        source = file_source(path)
        signature = source.signature + (_SUBAGENT_MARK if subagent else "")
        return msgspec.structs.replace(source, signature=signature)

    def identify(self, source: Source) -> str:
        """A JSON file's name holds only the end of its id."""
        return source.key or documents.load(Path(source.path)).id

    def fetch_records(self, source: Source, cursor: Json, budget: int) -> Fetched:
        path = Path(source.path)
        if path.suffix == ".json":
            return documents.fetch(source, cursor, source.signature.endswith(_SUBAGENT_MARK))
        fetched = read_lines(path, cursor, budget)
        if fetched.lines and not cursor.get("started"):
            fetched.lines.insert(
                0, msgspec.json.encode({CONTEXT: _context(path, fetched.lines[0])})
            )
        fetched.cursor["started"] = bool(fetched.lines or cursor.get("started"))
        return fetched

    def entries(self, record: Json) -> list[Entry]:
        message = parse_message(record)
        return messages.entries(message) if message else []

    def digest(self, state: WaveState, record: Json, entries: list[Entry]) -> Iterable[Item]:
        return digest(state, record, entries)

    def export(self, records: Iterator[Json]) -> object:
        """A JSON file as its object, and a JSONL file as the array of its lines."""
        own = [record for record in records if CONTEXT not in record]
        if not own or "document" not in own[0]:
            return own
        metadata = [record["metadata"] for record in own if list(record) == ["metadata"]]
        listed = [record for record in own if "blocks" in record]
        header = fields.mapping(own[0]["document"])
        return header | {"messages": listed, "metadata": metadata[-1] if metadata else {}}


def _named_as_subagent(name: str) -> bool:
    """The longest prefix that fits decides. The usual ones count beside the configured."""
    from sessions_app.core import config  # pydantic is slow to load, and most workers never need it

    prefixes: dict[str, bool] = {}
    for names in (config.WaveConfig(), config.load_last_valid(config.ReadingConfig).wave):
        prefixes |= {names.subagent_prefix: True, names.session_prefix: False}
    matching = [prefix for prefix in prefixes if name.startswith(prefix)]
    if not matching:
        raise UserError(
            f"its name starts with none of {', '.join(sorted(prefixes))}; "
            "set session_prefix or subagent_prefix under [wave] in the config"
        )
    return prefixes[max(matching, key=len)]


def _context(path: Path, first_line: bytes) -> Json:
    in_subfolder = path.parent.name == _SUBAGENT_FOLDER
    context: Json = {"subagent": in_subfolder or path.name.startswith(_SUBAGENT_PREFIX)}
    if not (records.decode(first_line) or {}).get("workdir"):
        context["workdir"] = find_workdir(path.parents[1] if in_subfolder else path.parent)
    return context
