"""An eval's results, as `results.json` stores them."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Self

from coase.api.status import RoleCost
from coase.records.errors import CoaseError
from coase.records.record import Record
from coase.records.runs import RunMode, RunPhase
from coase.records.tasks import StopReason
from coase.records.text import count
from coase.swarm.roles.registry import ROOT_ROLES

FORMAT = 1
FILE = "results.json"


class Cell(Record):
    """One combination of mode, models and workers in the matrix."""

    mode: RunMode
    planner: str
    worker: str
    workers: int

    @property
    def works_alone(self) -> bool:
        """Whether the planner's model does everything, so that the workers do not matter."""
        return ROOT_ROLES[self.mode].works_alone

    def __str__(self) -> str:
        if self.works_alone:
            return f"{self.mode}: {self.planner}"
        return f"{self.mode}: {self.planner} + {self.worker}, {count(self.workers, 'worker')}"

    def trial(self, repeat: int) -> str:
        """The name of a trial, and of its folder. It stays the same when the matrix grows."""
        models = [self.planner] if self.works_alone else [self.planner, self.worker]
        names = [re.sub(r"\W+", "-", each.rpartition("/")[2])[:40] for each in models]
        identity = ascii((self.mode, self.planner, self.worker, self.workers))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:6]
        return "-".join([self.mode, *names, digest, str(repeat)])


class GradedCommit(Record):
    commit: str
    seconds: float
    usd: float
    score: float  # From 0 to 1.
    problem: str | None = None  # Why the grader gave no score, which counts as 0.
    output: str = ""  # Part of the grader's, if it gave a score of 0.


class Trial(Record):
    """One run of a cell."""

    cell: Cell
    repeat: int
    run: str
    state: RunPhase
    stop_reason: StopReason | None
    detail: str
    budget: float
    seconds: float
    usd: float  # Includes what was reserved for calls that a crash cut off.
    unpriced_calls: int = 0  # Calls to harnesses that gave no price. `usd` leaves them out.
    by_role: dict[str, RoleCost]
    on_planner: dict[str, float] | None
    conflicts: dict[str, int]  # By file, most first.
    lines: int
    tip: str
    grader: str | None = None  # The digest of the grader that gave `points`.
    points: tuple[GradedCommit, ...] = ()

    @property
    def name(self) -> str:
        return self.cell.trial(self.repeat)

    @property
    def is_over(self) -> bool:
        """Whether the run ended by itself, and was not interrupted from outside."""
        ended = self.state in ("verified", "failed", "stopped")
        return ended and self.stop_reason != "human_interrupt"


class EvalResults(Record):
    format: int = FORMAT
    suite: str
    task: str  # A digest of the spec, the starting files and the settings.
    grader: str
    budget: float
    cells: tuple[Cell, ...]
    repeats: int
    trials: dict[str, Trial] = {}  # By name, including those no longer in the matrix.

    @property
    def usd(self) -> float:
        return sum(each.usd for each in self.trials.values())

    @property
    def unpriced_calls(self) -> int:
        return sum(each.unpriced_calls for each in self.trials.values())

    def of(self, cell: Cell) -> list[Trial]:
        """The cell's trials that are over and were graded by the current grader."""
        begun = (self.trials.get(cell.trial(n)) for n in range(1, self.repeats + 1))
        return [each for each in begun if each and each.is_over and each.grader == self.grader]

    @property
    def outstanding(self) -> int:
        return sum(self.repeats - len(self.of(cell)) for cell in self.cells)

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / FILE
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] > FORMAT:
                raise CoaseError(f"A newer Coase wrote {path}. Upgrade Coase.")
            return cls.model_validate(fields)
        except (FileNotFoundError, NotADirectoryError):
            raise CoaseError(f"{folder} has no {FILE}. Name an eval's results folder.") from None
        except (ValueError, LookupError, TypeError):
            raise CoaseError(
                f"{path} is damaged. Move it away, and `coase eval` makes it again from the runs."
            ) from None

    def write(self, folder: Path) -> None:
        """Write the file atomically."""
        draft = folder / f"{FILE}.new"
        with draft.open("w", encoding="utf-8") as file:
            json.dump(self.model_dump(), file, indent=1)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(folder / FILE)
