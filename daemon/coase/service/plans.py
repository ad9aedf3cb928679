"""Reads a run's plan: its tasks, the decisions behind them and their likely cost."""

import statistics
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from coase.config.loading import load_layers
from coase.config.places import Places
from coase.design.decisions import Decision, parse_decision
from coase.git.repository import Repository
from coase.journal.state import RunState
from coase.journal.store import Journal
from coase.records.tasks import Task
from coase.records.text import count
from coase.reports.repricing import prices_of
from coase.service.runs import load_state, open_journal

_RECENT_RUNS = 5
_ENOUGH_TASKS = 5
_TASKS_PER_PLANNER = 3  # For one that has not delegated yet.
_SHORT_TASK, _LONG_TASK = (60_000, 4_000), (600_000, 20_000)  # Tokens in and out, over all turns.


class Plan(NamedTuple):
    state: RunState  # It has the tasks and the planner's questions.
    decisions: list[Decision]
    estimate: str


def get_plan(places: Places, run: str | None, environ: Mapping[str, str]) -> Plan:
    state = load_state(places, run)
    with open_journal(places) as journal:
        estimate = _estimate(places, journal, state, environ)
    return Plan(state, list(_decisions_made(places, state)), estimate)


def _decisions_made(places: Places, state: RunState) -> Iterator[Decision]:
    repository = Repository(places.root)
    tip = repository.snapshot(state.tip)
    for path in sorted(tip.changed_since(repository.snapshot(state.base))):
        if path.endswith(".md") and (file := tip.file(path)):
            decision = parse_decision(path, file.content)
            if (decision.owner or "").startswith(f"{state.run}/"):
                yield decision


def _estimate(places: Places, journal: Journal, state: RunState, environ: Mapping[str, str]) -> str:
    """Estimates what the remaining tasks will cost, and says what the estimate is based on."""
    leaves = (each for each in state.tasks.values() if each.unfinished and not each.children)
    tasks = sum(_TASKS_PER_PLANNER if each.task.delegates else 1 for each in leaves)
    model = state.configuration.models["worker"]
    if len(past := _past_costs(journal, model)) >= _ENOUGH_TASKS:
        low, *_, high = statistics.quantiles(past, n=10, method="inclusive")
        basis = f"going by what {len(past):,} earlier tasks cost here"
    elif prices := prices_of(model, load_layers(places.root, environ=environ).settings.endpoints):
        rates = prices.tiers[0]
        low, high = (i * rates.input + o * rates.output for i, o in (_SHORT_TASK, _LONG_TASK))
        basis = f"at the price of {model}, if each takes 60,000 to 600,000 tokens"
    else:
        return f"unknown, since {model} has no known price"
    return f"${tasks * low:,.2f} to ${tasks * high:,.2f} for {count(tasks, 'task')}, {basis}"


def _past_costs(journal: Journal, model: str) -> list[float]:
    states = (RunState.read(journal, run) for run in journal.runs()[-_RECENT_RUNS:])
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
