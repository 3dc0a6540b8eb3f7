"""The trustedFolders.json format, which Gemini CLI and Qwen Code share."""

from pathlib import Path

from agents_app.permissions import config_files

_LEVELS = {"TRUST_FOLDER": True, "TRUST_PARENT": True, "DO_NOT_TRUST": False}


def decision(record: Path, directory: Path) -> bool | None:
    """The rule for the nearest enclosing folder wins; on a tie, distrust does."""
    matching = []
    for name, level in config_files.load(record).items():
        folder = (Path(name).parent if level == "TRUST_PARENT" else Path(name)).resolve()
        if str(level) in _LEVELS and directory.is_relative_to(folder):
            matching.append((-len(folder.parts), _LEVELS[level]))
    return min(matching)[1] if matching else None
