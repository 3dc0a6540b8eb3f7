"""Estimate what a model call cost, offline, from the price table and the config's overrides."""

import hashlib
import time
from collections.abc import Mapping
from functools import cached_property

from sessions_app.core.config import PriceConfig
from sessions_app.core.items import Usage
from sessions_app.pricing import supplement, table
from sessions_app.pricing.rates import Rates


class Prices:
    def __init__(self, overrides: Mapping[str, PriceConfig]) -> None:
        self._overrides = {model.lower(): _rates(price) for model, price in overrides.items()}

    @cached_property
    def fingerprint(self) -> str:
        """Differs whenever some call's cost may differ."""
        inputs = (supplement.VERSION, table.checksum(), sorted(self._overrides.items()))
        return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]

    def cost(self, usage: Usage) -> float | None:
        """US dollars, or None if the model is unknown or the call has a cost but no tokens."""
        has_tokens = usage.input or usage.output or usage.cache_read or usage.cache_write
        if not has_tokens and usage.cost is not None:
            return None
        provider, model = usage.provider.lower(), usage.model.lower()
        override = self._overrides.get(model) or self._overrides.get(model.rpartition("/")[2])
        if override:
            return override.cost(usage)
        if supplement.is_free(provider, model):
            return 0
        tariffs = table.tariffs(provider, model, usage.service_tier) or supplement.tariffs(model)
        if not tariffs:
            return None
        moment = usage.time or int(time.time() * 1000)
        for tariff in reversed(tariffs):
            if tariff.applies_at(moment):
                break
        return tariff.cost(usage, supplement.US_ONLY_FACTOR if usage.us_only else 1)


def _rates(price: PriceConfig) -> Rates:
    cache_read = price.input if price.cache_read is None else price.cache_read
    cache_write = price.input if price.cache_write is None else price.cache_write
    return Rates(price.input, price.output, cache_read, cache_write, cache_write_hour=cache_write)
