"""Look up published prices in prices.json, which generate_table.py makes from genai-prices.

Importing that library would hold 7 MB for as long as the server runs. The table is read only for
a model that has not been priced yet, and only the result is kept.
"""

import re
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from sessions_app.pricing.rates import Tariff

PATH = Path(__file__).with_name("prices.json")

# As in us.anthropic.claude-sonnet-4-5-20250929-v1:0, which may also end an ARN.
_BEDROCK_ID = re.compile(r"(?:[a-z-]+\.){1,2}(?P<model>[a-z].*?)(?:-v\d+)?(?::\d+)?")
_COMPACT_DATE = re.compile(r"-(20\d\d)(\d\d)(\d\d)(?=[-:]|\Z)")
_MAX_NAME_LENGTH = 500

NameRule = list[Any]  # an operator and its operand; see `_matches`


class Model(Struct, array_like=True):
    id: str
    rule: NameRule
    tariffs: dict[str, list[Tariff]]  # by service tier; "" is the standard one


class Provider(Struct):
    id: str
    alias_rule: NameRule | None  # for other names of the provider
    maker_rule: NameRule | None  # for the models that it makes
    fallbacks: list[str]  # the providers whose prices apply to a model that it does not list
    models: Raw  # decoded only when this provider is searched


def checksum() -> int:
    return zlib.crc32(PATH.read_bytes())


@lru_cache(maxsize=1024)
def tariffs(provider: str, name: str, tier: str) -> list[Tariff]:
    """Later tariffs take precedence. There are none for an unknown model or service tier."""
    if not 0 < len(name) <= _MAX_NAME_LENGTH:
        return []
    table = _Table()
    model = table.find(provider, name)
    if name.endswith("-fast") and not (model and "fast" in model.id):
        model, tier = table.find(provider, name.removesuffix("-fast")), "fast"
    if model and tier not in model.tariffs:  # a reseller often lacks the tiers that the maker has
        model = table.find("", name.removesuffix("-fast"))
    return model.tariffs.get(tier, []) if model else []


class _Table:
    def __init__(self) -> None:
        providers = msgspec.json.decode(PATH.read_bytes(), type=list[Provider])
        self._providers = {provider.id: provider for provider in providers}

    def find(self, provider: str, name: str) -> Model | None:
        """Try each way to read the name: as given, as "provider/model", as a Bedrock id, bare.

        If no named provider lists the model, its maker's price applies.
        """
        prefix, slash, rest = name.partition("/")
        bare = name.rpartition("/")[2]
        candidates = [(name, self._named(provider))]
        if slash:
            candidates.append((rest, self._named(prefix)))
        if bedrock := _BEDROCK_ID.fullmatch(bare):
            candidates.append((bare, self._named("aws")))
            candidates.append((bedrock["model"], self._maker(bedrock["model"])))
        candidates.append((bare, self._maker(bare)))
        found = (self._model(seller, model) for model, seller in candidates if seller)
        return next(filter(None, found), None)

    def _named(self, name: str) -> Provider | None:
        aliased = (each for each in self._providers.values() if _matches(each.alias_rule, name))
        return self._providers.get(name) or next(aliased, None)

    def _maker(self, model: str) -> Provider | None:
        makers = (each for each in self._providers.values() if _matches(each.maker_rule, model))
        return next(makers, None)

    def _model(self, provider: Provider, name: str) -> Model | None:
        for spelling in dict.fromkeys((name, _COMPACT_DATE.sub(r"-\1-\2-\3", name))):
            for seller in (provider.id, *provider.fallbacks):
                for listing in msgspec.json.decode(self._providers[seller].models, type=list[Raw]):
                    model = msgspec.json.decode(listing, type=Model)
                    if _matches(model.rule, spelling):
                        return model
        return None


def _matches(rule: NameRule | None, name: str) -> bool:
    match rule:
        case ["equals", text]:
            return bool(name == text)
        case ["starts_with", text]:
            return name.startswith(text)
        case ["ends_with", text]:
            return name.endswith(text)
        case ["contains", text]:
            return text in name
        case ["regex", pattern]:
            return re.search(pattern, name) is not None
        case ["or", rules]:
            return any(_matches(each, name) for each in rules)
        case ["and", rules]:
            return all(_matches(each, name) for each in rules)
    return False
