"""Renders an eval's results as a self-contained HTML page."""

from coase.evals.ranking import rank_cells
from coase.evals.results import EvalResults, Trial
from coase.records.amounts import percent
from coase.reports import rendering
from coase.reports.charts import Axis, Chart, Point, Series

_SCORE_AXIS = Axis(end=1, step=0.25, label=percent)


def eval_page(results: EvalResults) -> str:
    ranked = rank_cells(results)
    trials = [(each.number, trial) for each in reversed(ranked) for trial in each.trials]
    priced = [(n, each) for n, each in trials if not each.unpriced_calls]
    dots = [Series(_label(each), n, [(each.usd, each.points[-1].score)]) for n, each in priced]
    lines = [Series(_label(each), n, _scores(each)) for n, each in trials]
    highest_cost = max((each.usd for _, each in priced), default=0)
    longest = max((each.seconds for _, each in trials), default=0)
    ends = [each._replace(points=each.points[-1:]) for each in lines]
    return rendering.html(
        "eval.html.j2",
        results=results,
        standings=ranked,
        against_cost=Chart(Axis.of_money(highest_cost), _SCORE_AXIS, dots=dots),
        over_time=Chart(Axis.of_time(longest), _SCORE_AXIS, lines, ends),
    )


def _label(trial: Trial) -> str:
    return f"{trial.cell} (run {trial.repeat})"


def _scores(trial: Trial) -> list[Point]:
    graded = [(each.seconds, each.score) for each in trial.points]
    return [*graded, (trial.seconds, trial.points[-1].score)]
