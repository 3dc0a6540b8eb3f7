"""What genai-prices does not know: which calls are free, and a few models' rates."""

import re
from functools import lru_cache

from sessions_app.pricing.rates import Rates, Tariff

VERSION = 2  # raise it with any change to how a price is found, so that calls are priced again
US_ONLY_FACTOR = 1.1  # for Anthropic's inference_geo "us", as Claude Code itself applies it

_LOCAL_PROVIDER = re.compile(
    r"ollama(?![-_]cloud).*|lm[-_]?studio|llama[-_.]?cpp|vllm|mlx|local|localai|oss"
)
_FREE_NAME = re.compile(r".*[-:/]free")
_OLLAMA_TAG = re.compile(r"[^:]+:(?:latest|e?\d+(?:\.\d+)?[bm](?:-.*)?)")  # as in qwen3:8b

# Alibaba Cloud's international rates, from LiteLLM's price table: for a prompt longer than the
# first figure, those of input, output and cached input.
_ALIBABA: dict[str, list[tuple[int, float, float, float]]] = {
    "qwen3-coder-plus": [
        (0, 1, 5, 0.1), (32_000, 1.8, 9, 0.18), (128_000, 3, 15, 0.3), (256_000, 6, 60, 0.6),
    ],
    "qwen3-coder-flash": [
        (0, 0.3, 1.5, 0.06), (32_000, 0.5, 2.5, 0.1), (128_000, 0.8, 4, 0.16),
        (256_000, 1.6, 9.6, 0.32),
    ],
    "qwen3-max": [(0, 1.2, 6, 1.2), (32_000, 2.4, 12, 2.4), (128_000, 3, 15, 3)],
}  # fmt: skip
_DATE_SUFFIX = re.compile(r"-\d{4}-\d\d-\d\d\Z")


@lru_cache(maxsize=1024)
def is_free(provider: str, model: str) -> bool:
    """Whether the model ran on the user's own machine, or in a vendor's free tier."""
    if _FREE_NAME.fullmatch(model):
        return True
    if model.endswith("cloud") or provider.endswith("cloud"):  # hosted by Ollama
        return False
    providers = (provider, model.rpartition("/")[0].partition("/")[0])
    return any(map(_LOCAL_PROVIDER.fullmatch, providers)) or bool(_OLLAMA_TAG.fullmatch(model))


def tariffs(model: str) -> list[Tariff]:
    tiers = _ALIBABA.get(_DATE_SUFFIX.sub("", model.rpartition("/")[2]), [])
    rates = [
        Rates(sent, out, cached, sent, sent, above=above) for above, sent, out, cached in tiers
    ]
    return [Tariff(rates)] if rates else []
