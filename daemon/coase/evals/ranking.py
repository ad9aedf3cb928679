"""Summarises the trials of each cell, and ranks the cells."""

import math
from collections import Counter, defaultdict
from statistics import fmean

from coase.api.status import RoleCost
from coase.evals.results import Cell, EvalResults, Trial


class CellSummary:
    """A cell's figures, as means over its trials, of which there is at least one."""

    def __init__(self, number: int, cell: Cell, trials: list[Trial]) -> None:
        self.number = number  # The cell's index in the matrix.
        self.cell = cell
        self.trials = trials
        self.scores = [each.points[-1].score for each in trials]
        self.score = fmean(self.scores)
        self.usd = fmean(each.usd for each in trials)
        self.unpriced_calls = math.ceil(fmean(each.unpriced_calls for each in trials))
        self.seconds = fmean(each.seconds for each in trials)
        self.lines = fmean(each.lines for each in trials)
        self.verified = sum(each.state == "verified" for each in trials)
        by_file = sum((Counter(each.conflicts) for each in trials), Counter[str]())
        self.conflicts = round(by_file.total() / len(trials), 1)
        self.hottest_file = max(by_file, key=by_file.__getitem__, default="")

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
    cells = ((number, cell, results.of(cell)) for number, cell in enumerate(results.cells))
    graded = (CellSummary(number, cell, trials) for number, cell, trials in cells if trials)
    return sorted(graded, key=lambda each: (-each.score, each.unpriced_calls > 0, each.usd))
