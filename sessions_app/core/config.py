"""The optional TOML config. Each app declares its own top-level keys in a ConfigSection."""

import os
import re
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from sessions_app.core import paths
from sessions_app.core.errors import (
    NewerFormat,
    UserError,
    describe_validation_error,
    reject_unknown,
)

FORMAT_VERSION = 1
DEFAULT_PORT = 7411


class ConfigSection(BaseModel):
    """A table of the config. A misspelt key is refused, with the choices."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            reject_unknown("key", table, cls.model_fields)
        return table


class ExtraStore(ConfigSection):
    agent: str
    path: Path
    label: str = Field(default_factory=lambda fields: str(fields.get("path")), min_length=1)


class ArchiveConfig(ConfigSection):
    enabled: bool = True


class PriceConfig(ConfigSection):
    """US dollars for a million tokens. A cache price that is left out is the input price."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class WaveConfig(ConfigSection):
    session_prefix: str = "session_"
    subagent_prefix: str = "subagent_session_"


class RalphConfig(ConfigSection):
    lists: list[Path] = []


class ReadingConfig(ConfigSection):
    version: int = FORMAT_VERSION
    stores: list[ExtraStore] = []
    archive: ArchiveConfig = Field(default_factory=ArchiveConfig)
    prices: dict[str, PriceConfig] = {}
    wave: WaveConfig = Field(default_factory=WaveConfig)
    ralph: RalphConfig = Field(default_factory=RalphConfig)


class SemanticConfig(ConfigSection):
    enabled: bool = False
    model: str = Field(default="Xenova/all-MiniLM-L6-v2", pattern=r"^([/~].*|[\w.-]+/[\w.-]+)$")


class RecallConfig(ConfigSection):
    scope: Literal["project", "all"] = "project"


class SearchConfig(ConfigSection):
    semantic: SemanticConfig = Field(default_factory=SemanticConfig)
    recall: RecallConfig = Field(default_factory=RecallConfig)


class AccessConfig(ConfigSection):
    allowed_hosts: list[str] = []

    @field_validator("allowed_hosts")
    @classmethod
    def _only_host_names(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]*(:\d{1,5})?", host):
                raise ValueError(f"{host!r} must be a host, such as box.example.net or box:8443")
        return [host.lower().removesuffix(":443") for host in hosts]


SectionT = TypeVar("SectionT", bound=ConfigSection)
_last_valid: dict[tuple[type[ConfigSection], Path], Any] = {}


def load(model: type[SectionT]) -> SectionT:
    """Read the model's own keys from the config file."""
    table = {key: value for key, value in _table().items() if key in model.model_fields}
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise UserError(f"{paths.config()}: {describe_validation_error(error)}") from None


def load_last_valid(model: type[SectionT]) -> SectionT:
    """Like `load`, for work that is under way: a typo saved in the file must not stop it."""
    key = model, paths.config()
    try:
        _last_valid[key] = load(model)
    except UserError:
        if key not in _last_valid:
            raise
    settings: SectionT = _last_valid[key]
    return settings


class ConfigWatch:
    """Detects changes to the config file, with one `stat` for each check."""

    def __init__(self, *models: type[ConfigSection]) -> None:
        self._models = models
        self._signature = _signature()
        self.problem = ""  # why the file is invalid, if it is

    def has_valid_change(self) -> bool:
        before, self._signature = self._signature, _signature()
        if before == self._signature:
            return False
        try:
            check(*self._models)
        except UserError as error:
            self.problem = str(error)
        else:
            self.problem = ""
        return not self.problem


def _signature() -> tuple[int, int, int] | None:
    try:
        found = paths.config().stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size


def check(*models: type[ConfigSection]) -> None:
    """Refuse a config that the given models, taken together, do not describe."""
    try:
        reject_unknown("key", _table(), (key for model in models for key in model.model_fields))
    except ValueError as error:
        raise UserError(f"{paths.config()}: {error}") from None
    for model in models:
        _last_valid[model, paths.config()] = load(model)


def _table() -> dict[str, Any]:
    path = paths.config()
    try:
        return _parse(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: {error}") from None


@lru_cache(maxsize=1)
def _parse(text: str) -> dict[str, Any]:
    table = tomllib.loads(text)
    version = table.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise NewerFormat(paths.config(), version, FORMAT_VERSION)
    return table


def in_demo() -> bool:
    return bool(os.environ.get("SESSIONYARD_DEMO"))
