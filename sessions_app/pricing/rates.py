"""A model's prices, in a form that is quick to apply."""

from msgspec import Struct

from sessions_app.core.items import Usage

DAY = 86_400_000


class Rates(Struct, frozen=True, array_like=True):
    """US dollars for a million tokens, for calls whose whole input is longer than `above`."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_hour: float
    per_call: float = 0
    above: int = 0
    per_search: float = 0

    def cost(self, usage: Usage, token_factor: float = 1) -> float:
        hour = min(usage.cache_write_hour, usage.cache_write)
        millionths = (
            usage.input * self.input
            + usage.output * self.output
            + usage.cache_read * self.cache_read
            + (usage.cache_write - hour) * self.cache_write
            + hour * self.cache_write_hour
        )
        fees = self.per_call + usage.web_searches * self.per_search
        return millionths * token_factor / 1_000_000 + fees


class Tariff(Struct, frozen=True, omit_defaults=True):
    """Rates that apply from a date on, or between two times of the day (in UTC), or always."""

    tiers: list[Rates]  # shortest input first
    since: int = 0
    hours: tuple[int, int] | None = None  # milliseconds after midnight

    def applies_at(self, time: int) -> bool:
        if self.hours is None:
            return time >= self.since
        start, end = self.hours
        return (time - start) % DAY < (end - start) % DAY

    def cost(self, usage: Usage, token_factor: float = 1) -> float:
        length = usage.input + usage.cache_read + usage.cache_write
        for rates in reversed(self.tiers):
            if length > rates.above:
                break
        return rates.cost(usage, token_factor)
