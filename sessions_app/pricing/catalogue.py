"""The program that reads genai-prices: an offer in, its tariffs out, one JSON line each."""

import re
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal

import msgspec
from genai_prices import data_snapshot, types

from sessions_app.pricing.rates import DAY, PricingTerms, Rates, Tariff
from sessions_app.pricing.supplement import FAST_FACTORS

# As in us.anthropic.claude-sonnet-4-5-20250929-v1:0, which may also end an ARN.
_BEDROCK_ID = re.compile(r"(?:[a-z-]+\.){1,2}(?P<model>[a-z].*?)(?:-v\d+)?(?::\d+)?")


def tariffs(offer: PricingTerms) -> list[Tariff]:
    """Later ones take precedence. There are none for an unknown model or service tier."""
    model, tier = _find(offer.provider, offer.model), offer.service_tier
    if offer.model.endswith("-fast") and not (model and "fast" in model.id):
        model, tier = _find(offer.provider, offer.model.removesuffix("-fast")), "fast"
    if model is None:
        return []
    if tier:
        # A reseller's entry often lacks the tiers that the maker's has.
        listings = filter(None, (model, _find("", offer.model.removesuffix("-fast"))))
        return next(filter(None, (_tier_tariffs(each, tier) for each in listings)), [])
    if isinstance(model.prices, types.ModelPrice):
        return [Tariff(_tiers(model.prices))]
    return [_tariff(conditional) for conditional in model.prices]


def _find(provider: str, name: str) -> types.ModelInfo | None:
    """Some agents write "provider/model". An unknown provider charges as the model's maker."""
    prefix, slash, rest = name.partition("/")
    bare = name.rpartition("/")[2]
    readings: list[tuple[str, str | None]] = [(name, provider)] if provider else []
    if slash:
        readings.append((rest, prefix))
    if on_bedrock := _BEDROCK_ID.fullmatch(bare):
        readings += [(bare, "aws"), (on_bedrock["model"], None)]
    snapshot = data_snapshot.get_snapshot()
    for model, provider_id in (*readings, (bare, None)):
        with suppress(LookupError):
            _, found = snapshot.find_provider_model(model, None, provider_id, None)
            return found
    return None


def _tier_tariffs(model: types.ModelInfo, tier: str) -> list[Tariff]:
    """A tier's first rates also hold before their date, which only says when they were listed."""
    variants = [each for each in model.price_variants or () if [*each.when.values()] == [tier]]
    if not variants:
        factor = FAST_FACTORS.get(model.id) if tier == "fast" else None
        standard = _tiers(model.get_prices(datetime.now(UTC)))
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
    for question in sys.stdin.buffer:
        answer = tariffs(msgspec.json.decode(question, type=PricingTerms))
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()
