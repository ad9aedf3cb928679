"""What a run has spent."""

from collections import defaultdict
from dataclasses import dataclass, field

from coase.records.events import CallReserved, CallSettled


@dataclass(slots=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    usd: float = 0.0


@dataclass(slots=True)
class Cost:
    usd: float = 0.0
    by_role: defaultdict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))
    in_flight: dict[str, CallReserved] = field(default_factory=dict)

    def settle(self, settled: CallSettled) -> CallReserved:
        """Add a call to the totals, and return its reservation."""
        reserved = self.in_flight.pop(settled.call)
        if settled.billed:
            usage = self.by_role[reserved.role]
            usage.calls += 1
            usage.input_tokens += settled.input_tokens
            usage.output_tokens += settled.output_tokens
            usage.cached_tokens += settled.cached_tokens
            usage.usd += settled.usd
            self.usd += settled.usd
        return reserved
