"""What a task's agent is told when it takes up the work, so that no brief has to repeat it."""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from coase.agents.reading import listing
from coase.design.catalog import is_in_force
from coase.design.decisions import Decision
from coase.git.snapshot import CommitSnapshot
from coase.journal.ledger import Ledger
from coase.journal.progress import TaskProgress
from coase.records.events import Messaged
from coase.records.paths import may_overlap
from coase.records.runs import TEAM
from coase.records.tasks import Context, Task
from coase.spec.sections import Spec
from coase.swarm.roles.registry import role_of
from coase.trunk.trunk import Trunk

_RECENT = 20
_FEW_FILES = 60
_LISTED = 100
_WHOLE_SPEC_CHARACTERS = 16_000
_MAX_SPEC_CHARACTERS = 120_000


@dataclass(frozen=True)
class Briefing:
    facts: dict[str, object]
    context: Context


class BriefingBuilder:
    def __init__(self, ledger: Ledger, trunk: Trunk, spec: Spec, network: bool) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._trunk = trunk
        self._spec = spec
        self._network = network
        self._files = functools.lru_cache(maxsize=2)(_files)  # Agents that start together share it.

    def of(self, progress: TaskProgress, room: int) -> Briefing:
        """`room` is how many characters the agent's context holds."""
        task, state = progress.task, self._state
        ancestors = [each.task for each in state.tasks.ancestors(task.id)][::-1]
        decisions = self.decisions(task)
        context = self.context(task, decisions)
        facts = {
            "task": task,
            "role": role_of(task),
            "state": state,
            "ancestors": ancestors[1:],
            "spec": self._spec.brief(context.sections, self._spec_limit(task, room)),
            "sections": context.sections,
            "decisions": decisions,
            "other_decisions": [each for each in self._in_force() if each not in decisions],
            "earlier": [state.tasks[id] for id in progress.after],
            "board": state.board[-_RECENT:],
            "team": state.mail[TEAM][-_RECENT:],
            "files": self._files(self._trunk.tip, role_of(task).sees_whole_project),
            "fork": self._ledger.transcript(ancestors[-1].id) if task.fork else None,
            "network": self._network,
        }
        return Briefing(facts, context)

    def team_news(self, seen: str) -> list[Messaged]:
        """The recent messages to the team that are not in what an agent has seen."""
        recent = self._state.mail[TEAM][-_RECENT:]
        return [each for each in recent if f"from {each.sender}: {each.text[:200]}" not in seen]

    def context(self, task: Task, decisions: Iterable[Decision]) -> Context:
        """What a receipt says that its agent was shown."""
        versions = {each.id: each.version for each in decisions}
        return Context(sections=tuple(self._sections(task)), decisions=versions)

    def decisions(self, task: Task) -> list[Decision]:
        """Those named for the task or the tasks above it, and those whose scope meets its own."""
        catalog = self._trunk.index.catalog
        lineage = [task, *(each.task for each in self._state.tasks.ancestors(task.id))]
        named = (id for each in lineage for id in each.decisions)
        found = list(filter(None, map(catalog.current, named)))
        found += (each for each in self._in_force() if may_overlap(each.scope, task.scope))
        return list(dict.fromkeys(found))

    def _in_force(self) -> Iterable[Decision]:
        return filter(is_in_force, self._trunk.index.decisions.values())

    def _sections(self, task: Task) -> list[str]:
        wanted = list(self._state.start.sections_to_build(self._spec.wanted))
        if not (covers := self._state.tasks.covers(task.id)):
            return wanted
        below, chosen = self._spec.expand(covers), set(wanted)
        return [id for id in below if id in chosen] or below

    def _spec_limit(self, task: Task, room: int) -> int:
        by_its_brief = not (role_of(task).sees_whole_project or self._state.tasks.covers(task.id))
        return min(room // 4, _WHOLE_SPEC_CHARACTERS if by_its_brief else _MAX_SPEC_CHARACTERS)


def _files(tip: CommitSnapshot, surveys: bool) -> str | None:
    """A worker is shown the files only while there are few: its brief says where to look."""
    paths = list(itertools.islice(tip.paths(), None if surveys else _FEW_FILES + 1))
    return listing(paths, _LISTED) if surveys or len(paths) <= _FEW_FILES else None
