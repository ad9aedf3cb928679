"""Works out the state of each section of a spec, over all the runs that were to build it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from coase.api.source_map import Standing
from coase.git.repository import Repository
from coase.journal.progress import TaskProgress
from coase.journal.state import RunState
from coase.reports.builds import BuildHistory, section_keys
from coase.reports.kept_exam import SectionKey
from coase.spec.sections import Section, Spec


@dataclass(frozen=True, slots=True)
class SectionOutcome:
    """The outcome of one section in one run."""

    state: RunState
    section: Section
    tasks: tuple[TaskProgress, ...]
    standing: Standing
    reason: str = ""


class CoverageIndex:
    """Section outcomes over several runs. It uses `BuildHistory`, so `--changed` agrees."""

    def __init__(self, repository: Repository, states: Sequence[RunState]) -> None:
        self._builds = BuildHistory.of(repository, states)
        unapplied = {each.run for each in self._builds.unapplied}
        self._runs = {
            each.run: _RunCoverage(each, unapplied=each.run in unapplied) for each in states
        }
        self.attempted: dict[SectionKey, SectionOutcome] = {}
        """Outcomes of unverified or unapplied runs that came after the section's last build."""
        self.known: dict[str, list[str]] = {}
        """The section ids that each document had in its latest run."""
        for run in self._runs.values():
            self._add_run(run)

    @property
    def built(self) -> dict[SectionKey, Section]:
        return {key: each.section for key, each in self._builds.sections.items()}

    def builds_of(self, key: SectionKey) -> list[SectionOutcome]:
        """The section's outcomes in verified and applied runs, oldest first."""
        built = self._builds.sections.get(key)
        return [self._runs[run].outcome(id) for run, id in built.runs] if built else []

    def history(self, key: SectionKey) -> list[SectionOutcome]:
        return self.builds_of(key) + ([self.attempted[key]] if key in self.attempted else [])

    def _add_run(self, run: "_RunCoverage") -> None:
        state, keys = run.state, section_keys(run.state.start.documents, run.spec)
        self.known |= {each.path: [] for each in state.start.documents}
        for path, id in keys.values():
            self.known[path].append(id)
        if state.phase == "verified" and not run.unapplied:
            for id in run.spec.wanted:
                self.attempted.pop(keys[id], None)
            return
        for id in state.start.sections_to_build(run.spec.wanted):
            outcome = run.outcome(id)
            if outcome.standing != "uncovered" or keys[id] not in self._builds.sections:
                self.attempted[keys[id]] = outcome


class _RunCoverage:
    def __init__(self, state: RunState, *, unapplied: bool) -> None:
        self.state = state
        self.spec = Spec(state.start.documents)
        self.unapplied = unapplied
        self._covering: defaultdict[str | None, list[TaskProgress]] = defaultdict(list)
        """Tasks by section id. None has the tasks that name no section and inherit none."""
        for progress in (each for each in state.tasks.values() if not each.dismissal):
            for id in state.tasks.covers(progress.id) or (None,):
                self._covering[id].append(progress)
        built = (id for id, tasks in self._covering.items() if id and _are_building(tasks))
        self._fully_set_aside = self.spec.fully_set_aside(state.set_aside, built)
        self._declared = state.tasks.declare_sections

    def outcome(self, id: str) -> SectionOutcome:
        """The nearest enclosing section with tasks, or with a reason to set it aside, decides."""
        section, tasks = self.spec.sections[id], list[TaskProgress]()
        for each in (id, *self.spec.ancestors(id)):
            tasks += self._covering[each]
            if _are_building(tasks):
                break
            reason = self.state.set_aside.get(each)
            if reason is not None and (each == id or each in self._fully_set_aside):
                workers = self._without_delegators(tasks)
                return SectionOutcome(self.state, section, workers, "set_aside", reason)
        workers = self._without_delegators(tasks if self._declared else self._covering[None])
        return SectionOutcome(self.state, section, workers, *self._standing(workers))

    def _without_delegators(self, tasks: Sequence[TaskProgress]) -> tuple[TaskProgress, ...]:
        """Drop the planners that passed the section on to another of these tasks."""
        unique = {each.id: each for each in tasks}
        planners = {above.id for id in unique for above in self.state.tasks.ancestors(id)}
        return tuple(each for id, each in unique.items() if id not in planners)

    def _standing(self, tasks: Sequence[TaskProgress]) -> tuple[Standing, str]:
        state = self.state
        if state.phase == "verified" and any(each.on_trunk for each in tasks):
            return "unapplied" if self.unapplied else "verified", ""
        if state.phase == "running" and all(t.unfinished and t.task.delegates for t in tasks):
            return "planning", ""
        if not tasks:
            return "uncovered", ""
        if any(each.unfinished for each in tasks):
            return self._unfinished_standing()
        for each in tasks:
            if not each.on_trunk:
                blocker = (each.receipt and each.receipt.blocker) or ""
                return "needs_review" if each.state == "needs_review" else "failed", blocker
        return "verified" if all(each.state == "verified" for each in tasks) else "landed", ""

    def _unfinished_standing(self) -> tuple[Standing, str]:
        if self.state.only_planning:
            return "planned", ""
        if self.state.phase == "running":
            return "building", ""
        return "unfinished", self.state.detail


def _are_building(tasks: Sequence[TaskProgress]) -> bool:
    return any(each.on_trunk or each.unfinished for each in tasks)
