"""Loads what the full-screen view shows at one moment. It blocks, so it runs in a thread."""

from dataclasses import dataclass

from coase.api.status import Status
from coase.config.places import Places
from coase.journal.state import RunState
from coase.service.runs import get_status, load_state
from coase.service.tasks import AgentLog, get_log


@dataclass(frozen=True, slots=True)
class ViewState:
    """Holds only what the open tab needs, since a large run's whole state is slow to read."""

    status: Status
    log: AgentLog | None = None
    state: RunState | None = None


def load_view(places: Places, run: str, tab: str, task: str) -> ViewState:
    status = get_status(places, run)
    if tab == "transcript":
        return ViewState(status, log=get_log(places, run, task))
    if tab in ("board", "merges"):
        return ViewState(status, state=load_state(places, run))
    return ViewState(status)
