"""What a task's agent is told when it takes up the work, so that no brief has to repeat it."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from coase.design.catalog import is_in_force
from coase.design.decisions import Decision
from coase.journal.ledger import Ledger
from coase.journal.progress import Progress
from coase.records.events import RunStarted
from coase.records.paths import may_overlap
from coase.records.runs import TEAM
from coase.records.tasks import Context, Task
from coase.spec.sections import Spec
from coase.trunk.trunk import Trunk

_RECENT = 20
_FEW_FILES = 60
_WHOLE_SPEC_CHARACTERS = 16_000
_MAX_SPEC_CHARACTERS = 120_000


@dataclass(frozen=True)
class Briefing:
    facts: dict[str, object]
    context: Context


class Briefings:
    def __init__(self, ledger: Ledger, trunk: Trunk, spec: Spec, network: bool) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._trunk = trunk
        self._spec = spec
        self._network = network

    def of(self, progress: Progress, room: int) -> Briefing:
        """`room` is how many characters the agent's context holds."""
        task, state = progress.task, self._state
        ancestors = [each.task for each in state.tasks.above(task.id)][::-1]
        sections, spec = self._sections(task, ancestors, room)
        decisions = self.decisions(task)
        surveys = task.role in ("planner", "solo", "peer")
        facts = {
            "task": task,
            "state": state,
            "ancestors": ancestors[1:],
            "spec": spec,
            "decisions": decisions,
            "other_decisions": [each for each in self._in_force() if each not in decisions],
            "earlier": [state.tasks[id] for id in progress.after],
            "board": state.board[-_RECENT:],
            "team": state.mail[TEAM][-_RECENT:],
            "paths": self._paths(surveys),
            "fork": self._ledger.transcript(ancestors[-1].id) if task.fork else None,
            "network": self._network,
        }
        versions = {each.id: each.version for each in decisions}
        return Briefing(facts, Context(sections=tuple(sections), decisions=versions))

    def decisions(self, task: Task) -> list[Decision]:
        """Those named for the task or the tasks above it, and those whose scope meets its own."""
        catalog = self._trunk.index.catalog
        tasks = [task, *(each.task for each in self._state.tasks.above(task.id))]
        named = (id for each in tasks for id in each.decisions)
        found = list(filter(None, map(catalog.standing, named)))
        found += (each for each in self._in_force() if may_overlap(each.scope, task.scope))
        return list(dict.fromkeys(found))

    def _paths(self, surveys: bool) -> list[str] | None:
        """A worker is shown the files only while there are few: its brief says where to look."""
        paths = list(itertools.islice(self._trunk.tip.paths(), None if surveys else _FEW_FILES + 1))
        return paths if surveys or len(paths) <= _FEW_FILES else None

    def _in_force(self) -> Iterable[Decision]:
        return filter(is_in_force, self._trunk.index.decisions.values())

    def _sections(self, task: Task, ancestors: Sequence[Task], room: int) -> tuple[list[str], str]:
        wanted = wanted_sections(self._state.start, self._spec)
        limit = min(room // 4, _MAX_SPEC_CHARACTERS)
        if covers := next(
            (each.covers for each in (task, *reversed(ancestors)) if each.covers), ()
        ):
            below = self._spec.expand(covers)
            chosen = set(wanted)
            wanted = [id for id in below if id in chosen] or below
        elif task.role not in ("planner", "solo", "peer"):  # Its brief is what counts.
            limit = min(limit, _WHOLE_SPEC_CHARACTERS)
        return wanted, self._spec.brief(wanted, limit)


def wanted_sections(start: RunStarted, spec: Spec) -> list[str]:
    """The sections that the run is to build."""
    return list(start.rebuild.sections if start.rebuild else spec.wanted)
