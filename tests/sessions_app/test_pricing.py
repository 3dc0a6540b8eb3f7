import random
import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from sessions_app.core.config import PriceConfig
from sessions_app.core.items import Usage
from sessions_app.pricing import Prices, generate_table, table

MILLION = 1_000_000


def library_cost(usage, model, provider):
    counts = genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_5m_tokens=usage.cache_write - usage.cache_write_hour,
        cache_write_1h_tokens=usage.cache_write_hour,
        output_tokens=usage.output,
    )
    moment = datetime.fromtimestamp(usage.time / 1000, UTC)
    price = genai_prices.calc_price(
        counts, model, provider_id=provider, genai_request_timestamp=moment
    )
    return float(price.total_price)


def random_usage(rng, model):
    written = rng.choice((0, 30_000))
    return Usage(
        "call",
        model,
        time=rng.randrange(1_700_000_000_000, 1_810_000_000_000),
        input=rng.choice((1, 128_000, 200_000, 200_001, 400_000)),
        cache_read=rng.choice((0, 90_000)),
        cache_write=written,
        cache_write_hour=rng.randint(0, written),
        output=rng.randrange(9000),
    )


@pytest.mark.parametrize("provider", ["anthropic", "openai", "google", "deepseek", "perplexity"])
def test_costs_agree_with_genai_prices_over_tiers_dates_and_hours(provider):
    prices, rng = Prices({}), random.Random(1)
    [models] = (each.models for each in get_snapshot().providers if each.id == provider)
    names = [model.id for model in models if model.is_match(model.id)]
    assert names
    for name in names:
        for _ in range(12):
            usage = random_usage(rng, f"{provider}/{name}")
            assert prices.cost(usage) == pytest.approx(library_cost(usage, name, provider)), usage


@pytest.mark.parametrize("model", ["claude-haiku-4-5-20251001", "my-proxy/Claude-Haiku-4-5"])
def test_a_model_is_priced_as_its_maker_prices_it(model):
    assert Prices({}).cost(Usage("call", model, input=MILLION, output=MILLION)) == 6


@pytest.mark.parametrize("model", ["", "no-such-model", "line\nbreak", "/", "<synthetic>"])
def test_an_unknown_model_has_no_price(model):
    assert Prices({}).cost(Usage("call", model, input=5)) is None


@pytest.mark.parametrize(
    ("model", "terms", "dollars"),
    [
        ("claude-opus-4-8", {"service_tier": "fast"}, 6),
        ("claude-opus-4-6", {"service_tier": "fast"}, 18),
        ("claude-opus-4-8-fast", {"provider": "anthropic"}, 6),
        ("claude-opus-4-8", {"us_only": True, "web_searches": 3}, 3.33),
        ("gpt-5.5", {"service_tier": "priority"}, 8.75),
        ("gpt-5.5", {"service_tier": "flex"}, 1.75),
        ("gpt-5.5", {"service_tier": "unheard-of"}, None),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", {}, 1.98),
        ("global.anthropic.claude-opus-4-6-v1", {}, 3),
        ("arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-4-6-v1", {}, 3.3),
        ("qwen3-coder-plus", {}, 1.08),
        ("ollama/gpt-oss-120b", {}, 0),
        ("openai/gpt-oss-120b", {"provider": "lmstudio"}, 0),
        ("gpt-oss:20b", {}, 0),
        ("kimi-k2.5-free", {}, 0),
        ("openrouter/free", {}, 0),
        ("deepseek/deepseek-r1:free", {}, 0),
    ],
)
def test_provider_tier_and_fees_decide_the_price(model, terms, dollars):
    in_june_2026 = 1_781_000_000_000
    usage = Usage("call", model, in_june_2026, input=100_000, output=100_000, **terms)
    assert Prices({}).cost(usage) == pytest.approx(dollars)


def test_a_recorded_cost_without_tokens_is_not_priced_at_zero():
    assert Prices({}).cost(Usage("call", "gpt-5", cost=0.25)) is None


def test_an_override_wins_and_prices_the_cache_as_input_by_default():
    prices = Prices({"GPT-5": PriceConfig(input=2, output=10, cache_read=0)})
    usage = Usage("call", "openai/gpt-5", None, MILLION, MILLION, MILLION, MILLION, MILLION)
    assert prices.cost(usage) == 2 + 0 + 2 + 10


def test_the_fingerprint_follows_the_overrides_and_not_their_order():
    cheap, dear = PriceConfig(input=1, output=1), PriceConfig(input=1, output=2)
    assert (
        Prices({"a": cheap, "b": dear}).fingerprint == Prices({"b": dear, "a": cheap}).fingerprint
    )
    assert Prices({"a": cheap}).fingerprint != Prices({"a": dear}).fingerprint


def test_the_table_is_that_of_the_installed_genai_prices():
    is_current = table.PATH.read_bytes() == generate_table.generate()
    assert is_current, "Run: python -m sessions_app.pricing.generate_table"


def test_names_resolve_to_the_same_models_as_in_genai_prices():
    snapshot, rng = get_snapshot(), random.Random(2)
    listed = [(each.id, model.id.lower()) for each in snapshot.providers for model in each.models]
    compared = 0
    for provider, name in rng.sample(listed, 120):
        name += rng.choice(("", "", "-20251211", "-latest"))
        try:
            _, expected = snapshot.find_provider_model(name, None, provider, None)
        except LookupError:
            continue
        assert table._Table().find(provider, name).id == expected.id, (provider, name)
        compared += 1
    assert compared > 50


def test_pricing_a_call_does_not_import_genai_prices():
    program = (
        "import sys; from sessions_app.pricing import Prices, Usage;"
        "print(Prices({}).cost(Usage('', 'gpt-5', input=1)) > 0, 'genai_prices' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True False\n"
