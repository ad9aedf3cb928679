"""Which model plays which role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coase.config.settings import Settings
from coase.models.choice import choose_models, helper_for
from coase.swarm.landing.reviews import read_lenses


@dataclass(frozen=True)
class RoleModels:
    planner: str
    worker: str
    arbiter: str
    reconciler: str
    decomposer: str
    friend: str
    compressor: str
    friends: Mapping[str, str]
    reviewers: Sequence[str]
    lenses: Mapping[str, str]
    note: str | None  # How the models were chosen, if the user did not name them.

    @classmethod
    def choose(cls, settings: Settings, environ: Mapping[str, str], root: Path) -> "RoleModels":
        """May ask Ollama what it has, and so may block."""
        choice = choose_models(settings, environ)
        models = choice.models.model_dump()
        models["friends"] = {kind.lower(): each for kind, each in settings.models.friends.items()}
        return cls(**models, lenses=read_lenses(settings.review, root), note=choice.note)

    @property
    def explorer(self) -> str:
        return helper_for(self.planner, self.worker)

    @property
    def by_role(self) -> dict[str, str]:
        """The model of each kind of task."""
        return {
            "planner": self.planner,
            "solo": self.planner,
            "worker": self.worker,
            "peer": self.worker,
            "decomposer": self.decomposer,
            "reconciler": self.reconciler,
        }

    @property
    def models(self) -> set[str]:
        runner = (self.arbiter, self.friend, self.compressor, *self.friends.values())
        return {*self.by_role.values(), *runner, *(self.reviewers if self.lenses else ())}
