"""`python -m coase.service ROOT`, as `coase.api.enquiries.enquire` starts it."""

import os
import sys
from pathlib import Path

from coase.api import enquiries as ask
from coase.api import source_map, wire
from coase.api.lifetime import greet
from coase.config.places import Places
from coase.delivery.work import RunWork
from coase.git.repository import Repository
from coase.journal.state import ORPHANED, RunState
from coase.journal.store import Journal
from coase.records.errors import CoaseError
from coase.reports.status import summarise
from coase.service import comparing, handing, pages, sections
from coase.service.survey import survey
from coase.service.terms import terms
from coase.service.why import why


def main(root: str) -> None:
    # Git's hooks inherit standard output, and must not write into the answer.
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)
        try:
            line = wire.encode(
                _answer(Places.around(Path(root)), wire.decode(sys.stdin.buffer.read()))
            )
        except (CoaseError, OSError) as error:
            line = wire.encode(wire.Refusal(text=str(error)))
        output.write(line)


def _answer(places: Places, enquiry: wire.Message) -> wire.Message:
    if isinstance(enquiry, ask.AskTerms):
        return terms(places, enquiry.caller)
    with Journal(places.journal) as journal:
        if answer := _from_all_runs(places, journal, enquiry):
            return answer
        state = RunState.read(journal, journal.find(getattr(enquiry, "run", None)))
        match enquiry:
            case wire.Look():
                return _recall(places, state)
            case ask.AskPlan():
                return wire.Sentence(text=pages.plan(places, journal, state, enquiry.caller))
            case ask.AskReceipts():
                return wire.Sentence(text=pages.receipts(state, enquiry.task))
            case ask.AskTranscript():
                return wire.Sentence(text=pages.transcript(journal, state, enquiry.task))
    return _from_the_repository(RunWork(Repository(places.root), state), enquiry)


def _from_all_runs(places: Places, journal: Journal, enquiry: wire.Message) -> wire.Message | None:
    match enquiry:
        case source_map.AskCoverage():
            return sections.coverage(places, journal, enquiry.paths)
        case source_map.AskOutlook():
            return sections.outlook(places, journal, enquiry.documents)
        case source_map.AskTasks():
            return sections.tasks(places, journal, enquiry)
        case source_map.AskCode():
            return sections.code(places, journal, enquiry)
        case source_map.AskWhy():
            return why(Repository(places.root), journal, enquiry)
    return None


def _from_the_repository(work: RunWork, enquiry: wire.Message) -> wire.Message:
    match enquiry:
        case ask.AskSurvey():
            return survey(work)
        case ask.AskDiff():
            return comparing.diff(work)
        case ask.AskSides():
            return comparing.sides(work, enquiry.merge)
        case ask.AskReversal():
            return comparing.reversal(work, enquiry.merge)
        case ask.Apply():
            return wire.Sentence(text=handing.take(work))
        case ask.GoBack():
            return wire.Sentence(text=handing.go_back(work))
    raise CoaseError(f"`{type(enquiry).__name__}` is not an enquiry.")


def _recall(places: Places, state: RunState) -> wire.Snapshot:
    if state.phase == "running" and not greet(places):
        state.apply_ending(ORPHANED)
    return wire.Snapshot(status=summarise(state, state.clock))


if __name__ == "__main__":
    main(*sys.argv[1:])
