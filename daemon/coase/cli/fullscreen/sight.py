"""What the view shows at one moment. Reading it blocks, so it is done in a thread."""

from dataclasses import dataclass

from coase.api.status import Status
from coase.config.places import Places
from coase.journal.state import RunState
from coase.journal.transcript import Transcript
from coase.service.runs import look, open_journal, read_state


@dataclass(frozen=True, slots=True)
class Sight:
    """Only what the open tab needs is read: a large run's whole state takes a while."""

    status: Status
    transcript: Transcript | None = None
    state: RunState | None = None


def take_sight(places: Places, run: str, tab: str, task: str) -> Sight:
    status = look(places, run)
    if tab == "transcript":
        with open_journal(places) as journal:
            return Sight(status, transcript=Transcript.read(journal, run, task))
    if tab in ("board", "merges"):
        return Sight(status, state=read_state(places, run))
    return Sight(status)
