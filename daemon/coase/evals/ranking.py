"""Summarises the trials of each cell, and ranks the cells."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from coase.api.status import RoleCost
from coase.evals.results import Cell, EvalResults, Trial


@dataclass(frozen=True, slots=True)
class CellSummary:
    """A cell's figures, as means over its trials, of which there is at least one."""

    number: int  # The cell's index in the matrix.
    cell: Cell
    trials: list[Trial]

    @property
    def scores(self) -> list[float]:
        return [each.points[-1].score for each in self.trials]

    @property
    def score(self) -> float:
        return fmean(self.scores)

    @property
    def usd(self) -> float:
        return fmean(each.usd for each in self.trials)

    @property
    def unpriced_calls(self) -> int:
        return math.ceil(fmean(each.unpriced_calls for each in self.trials))

    @property
    def seconds(self) -> float:
        return fmean(each.seconds for each in self.trials)

    @property
    def lines(self) -> float:
        return fmean(each.lines for each in self.trials)

    @property
    def conflicts(self) -> float:
        return round(fmean(sum(each.conflicts.values()) for each in self.trials), 1)

    @property
    def verified(self) -> int:
        return sum(each.state == "verified" for each in self.trials)

    @property
    def hottest_file(self) -> str:
        conflicts = sum((Counter(each.conflicts) for each in self.trials), Counter[str]())
        return max(conflicts, key=conflicts.__getitem__, default="")

    @property
    def by_role(self) -> dict[str, RoleCost]:
        totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for trial in self.trials:
            for role, usage in trial.by_role.items():
                totals[role].update(usage.model_dump())
        number = len(self.trials)
        return {
            role: RoleCost(
                **{key: round(value / number) for key, value in total.items() if key != "usd"},
                usd=total["usd"] / number,
            )
            for role, total in totals.items()
        }

    @property
    def on_planner(self) -> dict[str, float] | None:
        priced = [each.on_planner for each in self.trials if each.on_planner is not None]
        if len(priced) < len(self.trials):
            return None
        return {role: fmean(each.get(role, 0) for each in priced) for role in self.by_role}


def rank_cells(results: EvalResults) -> list[CellSummary]:
    """Sort by score, then by cost. An unknown cost ranks after a known one."""
    cells = (CellSummary(n, cell, results.of(cell)) for n, cell in enumerate(results.cells))
    graded = (each for each in cells if each.trials)
    return sorted(graded, key=lambda each: (-each.score, each.unpriced_calls > 0, each.usd))
