"""The events of runs that never took place, for what only reads a journal."""

from typing import Any

from coase.config.places import Places
from coase.journal.state import RunState
from coase.journal.store import Entry, Journal
from coase.records import events as e
from coase.records.runs import Document, Origin
from coase.records.tasks import ROOT, Context, Evidence, Outcome, Task

BASE, TIP = "a" * 40, "b" * 40
VERIFIED = e.RunEnded(phase="verified", stop_reason="goal_met")


def begun(**start: Any) -> list[e.Event]:
    origin = Origin(branch="main", head=BASE, base=BASE)
    models = {"planner": "big", "worker": "small"}
    return [
        e.RunStarted(documents=(Document(path="SPEC.md", text="Build."),), origin=origin, **start),
        e.RunConfigured(
            overrides={}, models=models, task_models=models, verify="make test", usd=10, minutes=240
        ),
        *started(ROOT, parent=None, role="planner", delegates=True),
    ]


def opened(id: str, **fields: Any) -> e.Event:
    usual = {"parent": ROOT, "role": "worker", "title": f"Do {id}", "brief": f"Brief of {id}."}
    return e.TaskOpened(task=Task(id=id, **usual | fields))


def started(id: str, **fields: Any) -> list[e.Event]:
    attempt = e.AttemptStarted(task=id, model="small", base=BASE, context=Context())
    return [opened(id, **fields), attempt]


def verified(id: str) -> list[e.Event]:
    evidence = Evidence(command="make test", exit_code=0, commit=TIP, output="ok")
    return [
        e.ChangeLanded(change=f"{id}/1", task=id, commit=TIP, parent=BASE),
        e.AttemptEnded(task=id, outcome=Outcome(state="landed", result=TIP, summary="Done.")),
        e.TaskVerified(task=id, evidence=evidence),
        e.TurnedGreen(commit=TIP),
    ]


def failed(id: str, **fields: Any) -> e.Event:
    return e.AttemptEnded(task=id, outcome=Outcome(state="failed", **fields))


def paid(call: str, task: str, usd: float, role: str = "worker") -> list[e.Event]:
    return [
        e.CallReserved(call=call, role=role, task=task, model="small", usd=2 * usd),
        e.CallSettled(call=call, usd=usd, input_tokens=1000, output_tokens=100),
    ]


def state_after(*events: e.Event) -> RunState:
    state = RunState("r1")
    for entry in _entries(events):
        state.apply(entry)
    return state


def journal(places: Places, run: str, *events: e.Event) -> None:
    with Journal(places.journal) as store:
        store.append(run, _entries(events))


def _entries(events: tuple[e.Event, ...]) -> list[Entry]:
    return [Entry(event, 1_700_000_000 + n, n) for n, event in enumerate(events)]
