"""What a plan holds besides its tasks: the decisions behind it, and its likely cost."""

import statistics
from collections.abc import Iterator, Mapping

from coase.config.loading import load_layers
from coase.config.places import Places
from coase.design.decisions import Decision, parse_decision
from coase.git.repository import Repository
from coase.journal.state import RunState
from coase.journal.store import Journal
from coase.models.prices import Prices
from coase.records.tasks import Task
from coase.records.text import count
from coase.reports.repricing import prices_of

_RUNS_RECALLED = 5
_ENOUGH_TASKS = 5
_TASKS_PER_PLANNER = 3  # For one that has not delegated yet.
_SHORT_TASK, _LONG_TASK = (60_000, 4_000), (600_000, 20_000)  # Tokens in and out, over all turns.


def decisions_made(places: Places, state: RunState) -> Iterator[Decision]:
    repository = Repository(places.root)
    tip = repository.snapshot(state.tip)
    for path in sorted(tip.changed_since(repository.snapshot(state.base))):
        if path.endswith(".md") and (file := tip.file(path)):
            decision = parse_decision(path, file.content)
            if (decision.owner or "").startswith(f"{state.run}/"):
                yield decision


def estimate(places: Places, journal: Journal, state: RunState, environ: Mapping[str, str]) -> str:
    """What the tasks that are left may cost. It is a guess, so it says what it rests on."""
    leaves = (each for each in state.tasks.values() if each.unfinished and not each.children)
    tasks = sum(_TASKS_PER_PLANNER if each.task.delegates else 1 for each in leaves)
    model = state.configuration.models["worker"]
    if len(past := _past_costs(journal, model)) >= _ENOUGH_TASKS:
        low, *_, high = statistics.quantiles(past, n=10, method="inclusive")
        basis = f"going by what {len(past):,} earlier tasks cost here"
    elif prices := _prices(places, model, environ):
        rates = prices.tiers[0]
        low, high = (i * rates.input + o * rates.output for i, o in (_SHORT_TASK, _LONG_TASK))
        basis = f"at the price of {model}, if each takes 60,000 to 600,000 tokens"
    else:
        return f"unknown, since {model} has no known price"
    return f"${tasks * low:,.2f} to ${tasks * high:,.2f} for {count(tasks, 'task')}, {basis}"


def _past_costs(journal: Journal, model: str) -> list[float]:
    states = (RunState.read(journal, run) for run in journal.runs()[-_RUNS_RECALLED:])
    return [
        each.usd
        for state in states
        for each in state.tasks.values()
        if _is_delegated_work(state, each.task)
        and each.on_trunk
        and each.receipts[-1].owner == model
    ]


def _is_delegated_work(state: RunState, task: Task) -> bool:
    has_planner = task.parent is not None and state.tasks[task.parent].task.delegates
    return has_planner and not (task.delegates or task.trigger)


def _prices(places: Places, model: str, environ: Mapping[str, str]) -> Prices | None:
    return prices_of(model, load_layers(places.root, environ=environ).settings.endpoints)
