"""The program that reads genai-prices: a model's name in, its tariffs out, one JSON line each."""

import sys
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal

import msgspec
from genai_prices import data_snapshot, types

from sessions_app.pricing.rates import DAY, Rates, Tariff


def tariffs(name: str) -> list[Tariff]:
    """Later ones take precedence. There are none for an unknown model."""
    model = _find(name)
    if model is None:
        return []
    if isinstance(model.prices, types.ModelPrice):
        return [Tariff(_tiers(model.prices))]
    return [_tariff(conditional) for conditional in model.prices]


def _find(name: str) -> types.ModelInfo | None:
    """Some agents write "provider/model". An unknown provider charges as the model's maker."""
    provider, slash, rest = name.partition("/")
    readings = [(rest, provider), (name.rpartition("/")[2], None)] if slash else [(name, None)]
    snapshot = data_snapshot.get_snapshot()
    for model, provider_id in readings:
        with suppress(LookupError):
            _, found = snapshot.find_provider_model(model, None, provider_id, None)
            return found
    return None


def _tariff(conditional: types.ConditionalPrice) -> Tariff:
    tiers = _tiers(conditional.prices)
    match conditional.constraint:
        case types.StartDateConstraint(start_date):
            return Tariff(tiers, since=_milliseconds(start_date, time(tzinfo=UTC)))
        case types.TimeOfDateConstraint(start, end):
            today = date.today()
            hours = (_milliseconds(today, start) % DAY, _milliseconds(today, end) % DAY)
            return Tariff(tiers, hours=hours)
    return Tariff(tiers)


def _milliseconds(day: date, moment: time) -> int:
    return int(datetime.combine(day, moment, moment.tzinfo or UTC).timestamp() * 1000)


def _tiers(prices: types.ModelPrice) -> list[Rates]:
    tiered = [price for price in vars(prices).values() if isinstance(price, types.TieredPrices)]
    starts = {tier.start for price in tiered for tier in price.tiers}
    return [_rates(prices, above) for above in sorted({0, *starts})]


def _rates(prices: types.ModelPrice, above: int) -> Rates:
    def first_of(*choices: Decimal | types.TieredPrices | None) -> float:
        price = next((choice for choice in choices if choice is not None), None)
        return float(types.calc_unit_price(price, 1, total_input_tokens=above + 1, per=1))

    writing = (prices.cache_write_mtok, prices.input_mtok)
    return Rates(
        input=first_of(prices.input_mtok),
        output=first_of(prices.output_mtok),
        cache_read=first_of(prices.cache_read_mtok, prices.input_mtok),
        cache_write=first_of(prices.cache_write_5m_mtok, *writing),
        cache_write_hour=first_of(prices.cache_write_1h_mtok, *writing),
        per_call=first_of(prices.requests_kcount) / 1000,
        above=above,
    )


if __name__ == "__main__":
    for question in sys.stdin.buffer:
        answer = tariffs(msgspec.json.decode(question, type=str))
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()
