"""The models that a run uses, by their keys under `[models]`. Each role picks one of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from coase.config.settings import Settings
from coase.models.choice import choose_models
from coase.swarm.roles.reviewer import read_lenses


@dataclass(frozen=True)
class RoleModels:
    planner: str
    worker: str
    arbiter: str
    reconciler: str
    decomposer: str
    examiner: str
    friend: str
    compressor: str
    friends: Mapping[str, str]
    reviewers: Sequence[str]
    lenses: Mapping[str, str]
    note: str | None  # Says how the models were chosen, if the user did not name them.

    @classmethod
    def choose(cls, settings: Settings, environ: Mapping[str, str], root: Path) -> "RoleModels":
        """Fill in the models that the settings leave open. This may block on Ollama."""
        choice = choose_models(settings, environ)
        models = choice.models.model_dump()
        models["friends"] = {kind.lower(): each for kind, each in settings.models.friends.items()}
        if not settings.has_exam:  # So that a model which is never called needs no key.
            models["examiner"] = models["planner"]
        return cls(**models, lenses=read_lenses(settings.review, root), note=choice.note)

    def reviewer_for(self, lens: str) -> str:
        """The lenses take the reviewers' models in turn."""
        return self.reviewers[list(self.lenses).index(lens) % len(self.reviewers)]

    @property
    def in_use(self) -> set[str]:
        """Every model that the run may call."""
        single = (self.planner, self.worker, self.arbiter, self.reconciler, self.decomposer)
        others = (self.examiner, self.friend, *self.friends.values())
        return {*single, *others, self.compressor, *(self.reviewers if self.lenses else ())}
