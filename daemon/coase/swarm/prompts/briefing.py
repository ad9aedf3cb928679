"""Collects the facts for a task's first message, so that no brief has to repeat them."""

import functools
import itertools
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence

from coase.agents.interfaces import interfaces_of
from coase.agents.reading import listing
from coase.design.decisions import Decision
from coase.git.snapshot import CommitSnapshot
from coase.journal.ledger import Ledger
from coase.journal.progress import TaskProgress
from coase.records.events import Messaged
from coase.records.paths import may_overlap
from coase.records.runs import TEAM
from coase.records.tasks import Context, Task
from coase.spec.sections import Spec
from coase.swarm.coordination.board import current_entries
from coase.swarm.prompts.rendering import Facts
from coase.swarm.roles.registry import role_of
from coase.trunk.trunk import Trunk

_RECENT_MESSAGES = 20
_FEW_FILES = 250
_MAX_LISTED = 100
_WHOLE_SPEC_CHARACTERS = 16_000
_MAX_SPEC_CHARACTERS = 120_000
_REFERENCE_OUTLINE_CHARACTERS = 12_000


class BriefingBuilder:
    def __init__(self, ledger: Ledger, trunk: Trunk, spec: Spec, network: bool) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._trunk = trunk
        self._spec = spec
        self._goal = spec.goal()
        self._network = network
        # Agents that start together share one listing.
        self._list_files = functools.lru_cache(maxsize=2)(_list_files)

    async def build(self, progress: TaskProgress, context_size: int) -> tuple[Facts, Context]:
        """`context_size` is the number of characters that fit in the agent's context."""
        task, state = progress.task, self._state
        earlier = [state.tasks[id] for id in progress.after]
        landed = (each for each in state.tasks.predecessors(task.id) if each.on_trunk)
        written = (path for each in landed for path in sorted(each.receipts[-1].changed))
        interfaces = await interfaces_of(written, self._trunk.tip.file)
        ancestors = [each.task for each in state.tasks.ancestors(task.id)][::-1]
        decisions = self.decisions(task)
        context, in_force = self.context(task, decisions), self._trunk.index.decisions_in_force
        facts = {
            "task": task,
            "role": role_of(task),
            "state": state,
            "ancestors": ancestors[1:],
            **self._spec_facts(task, context.sections, context_size),
            "sections": context.sections,
            "decisions": decisions,
            "other_decisions": [each for each in in_force if each not in decisions],
            "earlier": earlier,
            "interfaces": interfaces,
            "notes": [each.note for each in progress.reopenings if each.note],
            "messages": state.mail[task.id],
            "board": current_entries(state, _RECENT_MESSAGES),
            "team": state.mail[TEAM][-_RECENT_MESSAGES:],
            "files": self._list_files(self._trunk.tip, role_of(task).sees_whole_project),
            "fork": self._ledger.transcript(ancestors[-1].id) if task.fork else None,
            "network": self._network,
            "errors": [] if task.parent else self._trunk.index.errors(),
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
        index = self._trunk.index
        lineage = [task, *(each.task for each in self._state.tasks.ancestors(task.id))]
        named = (id for each in lineage for id in each.decisions)
        found = list(filter(None, map(index.catalog.current, named)))
        found += (each for each in index.decisions_in_force if may_overlap(each.scope, task.scope))
        return list(dict.fromkeys(found))

    def _sections(self, task: Task) -> list[str]:
        """A task that names none gets them all, unless it would only get an outline of them."""
        spec = self._spec
        wanted = list(self._state.start.sections_to_build(spec.wanted))
        if covers := self._state.tasks.covers(task.id):
            below, chosen = spec.expand(covers), {*wanted, *spec.reference}
            return [id for id in below if id in chosen] or below
        is_short = spec.length(wanted) <= _WHOLE_SPEC_CHARACTERS
        return wanted if is_short or role_of(task).sees_whole_project else []

    def _spec_facts(self, task: Task, sections: Sequence[str], context_size: int) -> Facts:
        spec, limit = self._spec, min(context_size // 4, _MAX_SPEC_CHARACTERS)
        text = spec.brief(sections, limit)
        goal = [id for id in self._goal if f"[section {id}]\n" not in text]
        lists_reference = spec.reference and role_of(task).sees_whole_project
        reference_limit = min(context_size // 8, _REFERENCE_OUTLINE_CHARACTERS)
        return {
            "spec": text,
            "goal": spec.brief(goal, context_size // 8),
            "reference": lists_reference and spec.outline(reference_limit, spec.reference),
        }


def _list_files(tip: CommitSnapshot, is_complete: bool) -> str | None:
    """Unless `is_complete`, list the files only if there are few: the brief says where to look."""
    paths = list(itertools.islice(tip.paths(), None if is_complete else _FEW_FILES + 1))
    if len(paths) > _FEW_FILES:
        return listing(paths, _MAX_LISTED) if is_complete else None
    by_folder = defaultdict(list)
    for folder, name in map(posixpath.split, paths):
        by_folder[folder or "."].append(name)
    return "\n".join(f"{folder}/: {', '.join(names)}" for folder, names in by_folder.items())
