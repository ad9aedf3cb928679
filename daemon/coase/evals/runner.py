"""Runs every trial of a suite in turn, within one budget, resuming from where it last stopped."""

import contextlib
import fcntl
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import anyio

from coase.api.status import Status
from coase.checkouts import disk
from coase.config.loading import load_layers, overlay
from coase.config.places import Places
from coase.evals import trials
from coase.evals.files import digest, make_workspace, starting_files
from coase.evals.grading import Grader
from coase.evals.results import FILE, Cell, EvalResults, Trial
from coase.evals.suite import Suite
from coase.models.choice import choose_models
from coase.records.amounts import cost, duration, money, percent
from coase.records.errors import CoaseError
from coase.records.runs import Caller, Order
from coase.records.text import count

_LOCK = "eval.lock"
# Commands stay on this machine: only here can we check that agents cannot reach the grader.
_SANDBOXED = {"sandbox": {"mode": "required"}, "cluster": {"address": ""}}
_MAY_CHANGE = ("budget", "endpoints")
_ROUNDING_USD = 1e-9


class EvalRunner:
    """Each trial's journal is the source of truth for it. `results.json` adds the scores."""

    results: EvalResults

    def __init__(
        self,
        suite: Suite,
        folder: Path,
        environ: Mapping[str, str],
        log: Callable[[str], None],
        show_status: Callable[[Status], None],
    ) -> None:
        suite.require_trust(environ)
        self._suite = suite
        self._folder = folder = folder.resolve()
        self._environ = dict(environ)
        self._log = log
        self._show_status = show_status
        self._grader = Grader.of(suite, environ)
        self._documents = suite.documents()
        self._files = starting_files(suite, (suite.held_out, suite.path, folder))
        self._settings = overlay(suite.settings, _SANDBOXED)
        if folder.is_relative_to(suite.held_out):
            raise CoaseError(f"The results would be inside {suite.held_out}. Keep the two apart.")
        for document in self._documents:
            if any(map(suite.locate(document.path).is_relative_to, (suite.held_out, folder))):
                raise CoaseError(f"{document.path} is held out, so it cannot be part of the spec.")

    @contextlib.contextmanager
    def opened(self, budget: float) -> Iterator[None]:
        """Lock the results folder, load what earlier evals did in it, and check the grader."""
        with _locked(self._folder):
            earlier = None
            if (self._folder / FILE).exists():
                self.results = EvalResults.read(self._folder)
                self._refresh_trials()  # Uses the stored matrix, which may differ from today's.
                earlier = self.results
            start = make_workspace(self._folder / "start", self._files)
            try:
                self.results = self._new_results(start, budget, earlier)
                hidden = self._suite.held_out, self._suite.path, self._folder / _LOCK
                self._log("Trying the grader on the starting repository.")
                anyio.run(self._grader.preflight, start, self._settings, hidden)
            finally:
                disk.remove(start.root)
            self.results.write(self._folder)
            self._refresh_trials()  # Finds the runs again if `results.json` was lost.
            yield

    def run(self) -> None:
        """Run and grade the trials. Skips those it cannot pay for, and stops at an interruption."""
        matrix = self._matrix()
        self._log(
            f"{count(len(matrix), 'run')} of at most {money(self._trial_budget)} each, "
            f"and {money(self.results.budget)} in all."
        )
        for number, (cell, repeat) in enumerate(matrix, 1):
            title = f"[{number}/{len(matrix)}] {cell}"
            if should_run := self._should_run(cell, repeat):
                self._log(title)
                self._run_trial(cell, repeat)
                if not (trial := self._find_trial(cell, repeat)) or not trial.is_over:
                    self._log(f"The run was cut short. {trial.detail if trial else ''}")
                    return
            trial = self._find_trial(cell, repeat)
            if trial and trial.is_over and trial.grader != self.results.grader:
                if not should_run:
                    self._log(title)
                self._grade(trial)

    def _refresh_trials(self) -> None:
        for cell, repeat in self._matrix():
            known = self._find_trial(cell, repeat)
            if not known or not known.is_over or known.stop_reason == "budget_cap":
                self._record(cell, repeat)  # An eval that was killed may have left it running.

    def _new_results(
        self, start: Places, budget: float, earlier: EvalResults | None
    ) -> EvalResults:
        fixed_settings = {k: v for k, v in self._suite.settings.items() if k not in _MAY_CHANGE}
        # Without defaults, so that a field which a later release adds changes no digest.
        texts = [each.model_dump(exclude_defaults=True) for each in self._documents]
        task = digest(self._files, json.dumps([texts, fixed_settings], sort_keys=True))
        if earlier and earlier.trials and earlier.task != task:
            raise CoaseError(
                f"The runs in {self._folder} had another spec, starting repository or settings, "
                "so new ones would not compare. Name a new folder with `--results`."
            )
        return EvalResults(
            suite=self._suite.path.stem,
            task=task,
            grader=self._grader.digest,
            budget=budget,
            cells=tuple(self._suite.cells(self._default_cell(start))),
            repeats=self._suite.config.repeats,
            trials=earlier.trials if earlier else {},
        )

    def _default_cell(self, start: Places) -> Cell:
        matrix = self._suite.config.matrix
        axes = {"planner": matrix.planner, "worker": matrix.worker}
        named = {"models": {role: models[0] for role, models in axes.items() if models}}
        settings = load_layers(start.root, overlay(self._settings, named), self._environ).settings
        models = choose_models(settings, self._environ).models
        assert models.planner and models.worker
        mode, workers = settings.run.mode, settings.run.workers
        return Cell(mode=mode, planner=models.planner, worker=models.worker, workers=workers)

    def _matrix(self) -> list[tuple[Cell, int]]:
        """Every cell once before any twice, so that an eval which stops early still compares."""
        repeats = range(1, self.results.repeats + 1)
        return [(cell, repeat) for repeat in repeats for cell in self.results.cells]

    @property
    def _trial_budget(self) -> float:
        given = self._suite.settings.get("budget", {}).get("usd")
        return float(given or self.results.budget / len(self._matrix()))

    def _should_run(self, cell: Cell, repeat: int) -> bool:
        """Whether the trial has something left to do, and enough money remains for it."""
        known = self._find_trial(cell, repeat)
        if known and known.is_over:
            out_of_money = known.stop_reason == "budget_cap" and known.budget < self._trial_budget
            if not out_of_money:
                return False
        left = self.results.budget - self.results.usd + (known.usd if known else 0)
        return 0 < self._trial_budget <= left + _ROUNDING_USD

    def _run_trial(self, cell: Cell, repeat: int) -> None:
        flags: dict[str, Any] = {
            "models": {"planner": cell.planner, "worker": cell.worker},
            "run": {"mode": cell.mode, "workers": cell.workers},
            "budget": {"usd": self._trial_budget},
        }
        caller = Caller(environ=self._environ, overrides=overlay(self._settings, flags))
        known, places = self._find_trial(cell, repeat), self._places(cell, repeat)
        if not known:
            make_workspace(places.root, self._files)
            caller = Order(**dict(caller), documents=self._documents)
        elif not places.journal.exists():
            raise _missing_workspace(places)
        try:
            trials.run_trial(places, known.run if known else None, caller, self._show_status)
        finally:
            self._record(cell, repeat)

    def _record(self, cell: Cell, repeat: int) -> None:
        places = self._places(cell, repeat)
        if not places.git_dir.exists():
            return
        trials.clean_up(places)
        if history := trials.read_history(places):
            trial = trials.measure(places, history, cell, repeat)
            known = self._find_trial(cell, repeat)
            if known and known.tip == trial.tip:
                trial = trial.model_copy(update={"points": known.points, "grader": known.grader})
            self._save_trial(trial)

    def _grade(self, trial: Trial) -> None:
        places = self._places(trial.cell, trial.repeat)
        if not (history := trials.read_history(places)):
            raise _missing_workspace(places)
        points = anyio.run(self._grader.grade, places, history)
        self._save_trial(trial.model_copy(update={"points": points, "grader": self.results.grader}))
        reason = "" if trial.state == "verified" else f" ({trial.stop_reason})"
        problem, _, _ = (points[-1].problem or "").partition("\n")
        self._log(
            f"  {percent(points[-1].score)} for {cost(trial)} in {duration(trial.seconds)}, "
            f"{trial.state}{reason}. {problem}"
        )

    def _save_trial(self, trial: Trial) -> None:
        kept = self.results.trials | {trial.name: trial}
        self.results = self.results.model_copy(update={"trials": kept})
        self.results.write(self._folder)

    def _find_trial(self, cell: Cell, repeat: int) -> Trial | None:
        return self.results.trials.get(cell.trial(repeat))

    def _places(self, cell: Cell, repeat: int) -> Places:
        root = self._folder / "trials" / cell.trial(repeat)
        return Places(root, root / ".git")


def _missing_workspace(places: Places) -> CoaseError:
    return CoaseError(f"{places.root} is gone, and its run with it. Start again with `--results`.")


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / _LOCK).exists() and any(folder.iterdir()):
        raise CoaseError(f"{folder} holds files that no eval made. Name another with `--results`.")
    with (folder / _LOCK).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CoaseError(f"Another eval is running in {folder}. Wait for it to end.") from None
        (folder / ".gitignore").write_text("*\n")
        yield
