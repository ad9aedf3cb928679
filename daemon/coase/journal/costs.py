"""Adds up a run's spending from its model calls."""

from collections import defaultdict
from dataclasses import dataclass, field

from coase.config.settings import is_harness
from coase.records.events import CallReserved, CallSettled


@dataclass(slots=True)
class RoleUsage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    usd: float = 0.0
    unpriced_calls: int = 0


@dataclass(slots=True)
class RunCost:
    """A run's spending. A harness's call counts as unpriced, and is missing from `usd`, until the
    harness reports a price.
    """

    usd: float = 0.0
    by_role: defaultdict[str, RoleUsage] = field(default_factory=lambda: defaultdict(RoleUsage))
    in_flight: dict[str, CallReserved] = field(default_factory=dict)

    @property
    def reserved(self) -> defaultdict[str, float]:
        """The worst case of the calls in flight, by role."""
        totals = defaultdict[str, float](float)
        for call in self.in_flight.values():
            totals[call.role] += call.usd
        return totals

    @property
    def unpriced_calls(self) -> int:
        return sum(usage.unpriced_calls for usage in self.by_role.values())

    def spent_by(self, role: str) -> float:
        return self.by_role[role].usd if role in self.by_role else 0.0

    def reserve(self, reserved: CallReserved) -> int:
        """Return the change in the number of unpriced calls."""
        self.in_flight[reserved.call] = reserved
        if unpriced := int(is_harness(reserved.model)):
            self.by_role[reserved.role].unpriced_calls += 1
        return unpriced

    def settle(self, settled: CallSettled) -> int:
        """Return the change in the number of unpriced calls."""
        reserved = self.in_flight.pop(settled.call)
        if settled.billed:
            usage = self.by_role[reserved.role]
            usage.calls += 1
            usage.input_tokens += settled.input_tokens
            usage.output_tokens += settled.output_tokens
            usage.cached_tokens += settled.cached_tokens
            usage.usd += settled.usd
            self.usd += settled.usd
        if priced := int(is_harness(reserved.model) and (settled.usd > 0 or not settled.billed)):
            self.by_role[reserved.role].unpriced_calls -= 1
        return -priced
