"""What the rest of a plan is likely to cost. A guess, which says what it rests on."""

import statistics
from dataclasses import dataclass

from coase.config.loading import load_layers
from coase.config.places import Places
from coase.config.settings import Endpoint
from coase.journal.state import RunState
from coase.journal.store import Journal
from coase.models.prices import Prices
from coase.records.errors import CoaseError
from coase.records.runs import Caller
from coase.records.text import count

_RUNS_RECALLED = 5
_ENOUGH_TASKS = 5
_TASKS_PER_PLANNER = 3  # For one that has not delegated yet.
_SHORT_TASK, _LONG_TASK = (60_000, 4_000), (600_000, 20_000)  # Tokens in and out, over all turns.


@dataclass(frozen=True, slots=True)
class Estimate:
    tasks: int
    low: float
    high: float
    basis: str

    def __str__(self) -> str:
        return (
            f"${self.low:,.2f} to ${self.high:,.2f} for {count(self.tasks, 'task')}, {self.basis}"
        )


def estimate(places: Places, journal: Journal, state: RunState, caller: Caller) -> Estimate | None:
    """None where the workers' model has no known price."""
    leaves = (each for each in state.tasks.values() if each.unfinished and not each.children)
    tasks = sum(_TASKS_PER_PLANNER if each.task.role == "planner" else 1 for each in leaves)
    model = state.terms.models["worker"]
    if len(past := _past_costs(journal, model)) >= _ENOUGH_TASKS:
        low, *_, high = statistics.quantiles(past, n=10, method="inclusive")
        basis = f"going by what {len(past):,} earlier tasks cost here"
    elif prices := _prices(places, model, caller):
        rates = prices.tiers[0]
        low, high = (i * rates.input + o * rates.output for i, o in (_SHORT_TASK, _LONG_TASK))
        basis = f"at the price of {model}, if each takes 60,000 to 600,000 tokens"
    else:
        return None
    return Estimate(tasks, tasks * low, tasks * high, basis)


def _past_costs(journal: Journal, model: str) -> list[float]:
    states = (RunState.read(journal, run) for run in journal.runs()[-_RUNS_RECALLED:])
    return [
        each.usd
        for state in states
        for each in state.tasks.values()
        if each.task.role == "worker" and each.on_trunk and each.receipts[-1].owner == model
    ]


def _prices(places: Places, model: str, caller: Caller) -> Prices | None:
    endpoints = load_layers(places.root, environ=caller.environ).settings.endpoints
    endpoint = endpoints.get(model, Endpoint())
    if endpoint.input_price is not None and endpoint.output_price is not None:
        return Prices.flat(endpoint.input_price / 1e6, endpoint.output_price / 1e6)
    from coase.models.catalog import describe  # It takes seconds to load the table of prices.

    try:
        return describe(model, endpoint, caller.environ).prices
    except CoaseError:
        return None
