"""Computes a call's actual cost and its worst-case cost."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_LONG_CONTEXT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@dataclass(frozen=True, slots=True)
class TokenUsage:
    input_tokens: int
    """The whole prompt, including cache reads and cache writes."""
    output_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    """The part of the output that was thinking, where the provider says."""
    reported_usd: float | None = None


@dataclass(frozen=True, slots=True)
class Rates:
    """USD per token, for a call whose prompt has more than `above` tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = 0


@dataclass(frozen=True, slots=True)
class Prices:
    tiers: tuple[Rates, ...]

    @classmethod
    def flat(cls, input: float, output: float) -> "Prices":
        return cls((Rates(input, output, cache_read=input, cache_write=input),))

    @classmethod
    def listed(cls, entry: Mapping[str, Any]) -> "Prices | None":
        """The prices in an entry of litellm's table, if it has them."""
        ranges = entry.get("tiered_pricing") or [{"range": [0]}]
        tables = [({**entry, **tier}, int(tier["range"][0])) for tier in ranges if "range" in tier]
        for key in entry:
            if found := _LONG_CONTEXT.fullmatch(key):
                suffix = found[1]
                overrides = {k.removesuffix(suffix): entry[k] for k in entry if k.endswith(suffix)}
                tables.append(({**entry, **overrides}, int(found[2]) * 1000))
        tiers = [rates for table, above in tables if (rates := _rates(table, above))]
        return cls(tuple(sorted(tiers, key=lambda rates: rates.above))) if tiers else None

    def cost(self, usage: TokenUsage) -> float:
        rates = self._tiers_reached(usage.input_tokens)[-1]
        fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        return (
            fresh * rates.input
            + usage.cached_tokens * rates.cache_read
            + usage.cache_write_tokens * rates.cache_write
            + usage.output_tokens * rates.output
        )

    def worst_case(self, input_tokens: int, output_tokens: int) -> float:
        """The most that a call of this size can cost, whatever the cache does."""
        return max(
            input_tokens * max(rates.input, rates.cache_read, rates.cache_write)
            + output_tokens * rates.output
            for rates in self._tiers_reached(input_tokens)
        )

    def _tiers_reached(self, input_tokens: int) -> list[Rates]:
        return [self.tiers[0], *(rates for rates in self.tiers[1:] if input_tokens > rates.above)]


def _rates(table: Mapping[str, Any], above: int) -> Rates | None:
    input, output = table.get("input_cost_per_token"), table.get("output_cost_per_token")
    if input is None or output is None or input < 0:  # Routers list -1, since it varies.
        return None
    return Rates(
        input=input,
        output=max(output, table.get("output_cost_per_reasoning_token") or 0),
        cache_read=table.get("cache_read_input_token_cost") or input,
        cache_write=table.get("cache_creation_input_token_cost") or input,
        above=above,
    )
