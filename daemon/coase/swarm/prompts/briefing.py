"""Collects the facts for a task's first message, so that no brief has to repeat them."""

import functools
import itertools
from collections.abc import Iterable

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
from coase.swarm.prompts.rendering import Facts
from coase.swarm.roles.registry import role_of
from coase.trunk.trunk import Trunk

_RECENT_MESSAGES = 20
_FEW_FILES = 60
_MAX_LISTED = 100
_WHOLE_SPEC_CHARACTERS = 16_000
_MAX_SPEC_CHARACTERS = 120_000


class BriefingBuilder:
    def __init__(self, ledger: Ledger, trunk: Trunk, spec: Spec, network: bool) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._trunk = trunk
        self._spec = spec
        self._network = network
        # Agents that start together share one listing.
        self._list_files = functools.lru_cache(maxsize=2)(_list_files)

    def build(self, progress: TaskProgress, context_size: int) -> tuple[Facts, Context]:
        """`context_size` is the number of characters that fit in the agent's context."""
        task, state = progress.task, self._state
        ancestors = [each.task for each in state.tasks.ancestors(task.id)][::-1]
        decisions = self.decisions(task)
        context = self.context(task, decisions)
        facts = {
            "task": task,
            "role": role_of(task),
            "state": state,
            "ancestors": ancestors[1:],
            "spec": self._spec.brief(context.sections, self._spec_limit(task, context_size)),
            "sections": context.sections,
            "decisions": decisions,
            "other_decisions": [each for each in self._in_force() if each not in decisions],
            "earlier": [state.tasks[id] for id in progress.after],
            "notes": [each.note for each in progress.reopenings if each.note],
            "messages": state.mail[task.id],
            "board": state.board[-_RECENT_MESSAGES:],
            "team": state.mail[TEAM][-_RECENT_MESSAGES:],
            "files": self._list_files(self._trunk.tip, role_of(task).sees_whole_project),
            "fork": self._ledger.transcript(ancestors[-1].id) if task.fork else None,
            "network": self._network,
        }
        return facts, context

    def unseen_team_messages(self, seen: str) -> list[Messaged]:
        """Return the recent messages to the team that are not in the text `seen`."""
        recent = self._state.mail[TEAM][-_RECENT_MESSAGES:]
        return [each for each in recent if f"from {each.sender}: {each.text[:200]}" not in seen]

    def context(self, task: Task, decisions: Iterable[Decision]) -> Context:
        """Return the receipt's record of the sections and decisions that the agent is shown."""
        versions = {each.id: each.version for each in decisions}
        return Context(sections=tuple(self._sections(task)), decisions=versions)

    def decisions(self, task: Task) -> list[Decision]:
        """Return the decisions that the task or its ancestors name, or that overlap its scope."""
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

    def _spec_limit(self, task: Task, context_size: int) -> int:
        needs_spec = role_of(task).sees_whole_project or self._state.tasks.covers(task.id)
        limit = _MAX_SPEC_CHARACTERS if needs_spec else _WHOLE_SPEC_CHARACTERS
        return min(context_size // 4, limit)


def _list_files(tip: CommitSnapshot, is_complete: bool) -> str | None:
    """Unless `is_complete`, list the files only if there are few: the brief says where to look."""
    paths = list(itertools.islice(tip.paths(), None if is_complete else _FEW_FILES + 1))
    return listing(paths, _MAX_LISTED) if is_complete or len(paths) <= _FEW_FILES else None
