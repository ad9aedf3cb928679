"""Gathers the data for a run's report from its journal and its repository."""

from dataclasses import dataclass
from typing import Self

from coase.api.status import Status
from coase.config.loading import load_layers
from coase.config.places import Places
from coase.delivery.unfinished import missing_sections
from coase.design.decisions import Decision
from coase.git.repository import Repository
from coase.journal.state import RunState
from coase.reports.changes import ChangedFile, changes_between, decisions_among
from coase.reports.history import RunHistory
from coase.reports.repricing import prices_of, reprice
from coase.reports.status import summarise
from coase.spec.sections import Section, Spec


@dataclass(frozen=True, slots=True)
class RunReport:
    history: RunHistory
    status: Status
    files: list[ChangedFile]  # Up to the last good commit, which is what `apply` takes.
    decisions: list[Decision]
    on_planner: dict[str, float] | None  # USD by role at the planner's price, if that is known.

    @classmethod
    def gather(cls, places: Places, history: RunHistory) -> Self:
        state = history.state
        settings = load_layers(places.root, state.configuration.overrides).settings
        planner = state.configuration.models["planner"]
        prices = prices_of(planner, settings.endpoints)
        repository = Repository(places.root)
        files = changes_between(repository, state.base, state.green)
        return cls(
            history,
            summarise(state, state.clock),
            files,
            decisions_among(files, repository.snapshot(state.green), settings.check.decisions),
            reprice(history.calls, planner, prices) if prices else None,
        )

    @property
    def state(self) -> RunState:
        return self.history.state

    @property
    def asked(self) -> list[Section]:
        """The sections that the run was to build."""
        spec = Spec(self.state.start.documents)
        ids = self.state.start.sections_to_build(spec.wanted)
        return [spec.sections[id] for id in ids if id in spec.sections]

    @property
    def title(self) -> str:
        """The spec's title, if it has a single top heading, or else the names of its files."""
        headed = [each for each in self.asked if each.level]
        ids = {each.id for each in headed}
        tops = [each.title for each in headed if each.parent not in ids]
        names = (each.name for each in self.state.start.documents[:3])
        return tops[0] if len(tops) == 1 else ", ".join(names)

    @property
    def missing(self) -> list[Section]:
        """The sections that are neither built nor set aside."""
        lacking = missing_sections(self.state)
        return [each for each in lacking if each.id not in self.state.set_aside]

    @property
    def warnings(self) -> list[tuple[str, str]]:
        """Pairs of a task and the daemon's note on its landed work, such as a weakened test."""
        landed = (each.receipt for each in self.state.tasks.values() if each.on_trunk)
        return [(receipt.task, note) for receipt in landed if receipt for note in receipt.notes]
