"""Write prices.json from the installed genai-prices (MIT licence; see genai-prices.LICENSE).

Run `python -m sessions_app.pricing.generate_table` after upgrading it.
"""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import msgspec
from genai_prices import data_snapshot, types

from sessions_app.pricing import table
from sessions_app.pricing.rates import DAY, Rates, Tariff

# Fast mode of the models from before genai-prices listed it, as Claude Code prices it.
_FAST_FACTORS = {"claude-opus-4-6": 6, "claude-opus-4-7": 6}


def generate() -> bytes:
    """One line for each model, so that an update has a readable diff."""
    return _json_lines([_provider(each) for each in data_snapshot.get_snapshot().providers]) + b"\n"


def _json_lines(items: list[table.Provider] | list[table.Model]) -> bytes:
    return b"[\n%b\n]" % b",\n".join(map(msgspec.json.encode, items))


def _provider(provider: types.Provider) -> table.Provider:
    return table.Provider(
        provider.id,
        _rule(provider.provider_match) if provider.provider_match else None,
        _rule(provider.model_match) if provider.model_match else None,
        provider.fallback_model_providers or [],
        msgspec.Raw(_json_lines([_model(each) for each in provider.models])),
    )


def _rule(clause: types.MatchLogic) -> table.NameRule:
    """Each kind of clause has one field, whose name is its operator."""
    [(operator, operand)] = vars(clause).items()
    if isinstance(operand, list):
        return [operator.removesuffix("_"), [_rule(each) for each in operand]]
    return [operator, operand if operator == "regex" else operand.lower()]


def _model(model: types.ModelInfo) -> table.Model:
    if isinstance(model.prices, types.ModelPrice):
        tariffs = {"": [Tariff(_tiers(model.prices))]}
    else:
        tariffs = {"": [_tariff(conditional) for conditional in model.prices]}
    tiers = {str(tier) for each in model.price_variants or () for tier in each.when.values()}
    for tier in sorted({"fast", *tiers}):
        if found := _service_tier_tariffs(model, tier):
            tariffs[tier] = found
    return table.Model(model.id, _rule(model.match), tariffs)


def _service_tier_tariffs(model: types.ModelInfo, tier: str) -> list[Tariff]:
    """A tier's first rates also apply before their date, which only says when they were listed."""
    variants = [each for each in model.price_variants or () if [*each.when.values()] == [tier]]
    if not variants:
        factor = _FAST_FACTORS.get(model.id) if tier == "fast" else None
        standard = _tiers(model.get_prices(datetime.max.replace(tzinfo=UTC)))
        return [Tariff([_scaled(rates, factor) for rates in standard])] if factor else []
    conditionals = [] if isinstance(model.prices, types.ModelPrice) else model.prices
    first = min(_start(each.constraint) for each in variants)
    starts = {_start(each.constraint) for each in variants}
    starts |= {_start(each.constraint) for each in conditionals}
    return [
        Tariff(
            _tiers(model.get_prices(start, variants[0].when)),
            since=0 if start == first else int(start.timestamp() * 1000),
        )
        for start in sorted(starts)
        if start >= first
    ]


def _start(constraint: object) -> datetime:
    day = constraint.start_date if isinstance(constraint, types.StartDateConstraint) else date.min
    return datetime.combine(day, time(), UTC)


def _scaled(rates: Rates, factor: float) -> Rates:
    names = ("input", "output", "cache_read", "cache_write", "cache_write_hour")
    return msgspec.structs.replace(rates, **{name: getattr(rates, name) * factor for name in names})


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
        per_search=first_of(prices.web_searches_kcount) / 1000,
    )


if __name__ == "__main__":
    table.PATH.write_bytes(generate())
