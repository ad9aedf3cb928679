"""Grades commits in sandboxed checkouts that no agent ever uses, and reads the grader's score."""

import contextlib
import re
import shlex
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from coase.agents.harness.catalog import exposed_paths
from coase.checkouts import disk
from coase.checkouts.jobs import CommandResult
from coase.checkouts.pool import VERIFIER, Pool
from coase.checkouts.sandbox.selection import sandbox_problem
from coase.config.consent import require_trust, withhold_keys
from coase.config.loading import load_layers
from coase.config.places import Places
from coase.config.settings import Settings
from coase.evals.files import Files, digest, held_out_files
from coase.evals.results import GradedCommit
from coase.evals.suite import GraderConfig, Suite
from coase.git.repository import Repository
from coase.git.snapshot import CommitSnapshot
from coase.models.choice import secrets_in
from coase.records.errors import CoaseError
from coase.records.files import File
from coase.records.text import abridge
from coase.reports.history import RunHistory, TimedCommit
from coase.trunk.draft import Draft

_RUNNER = "coase_sqllogictest.py"
_PROBE_SECONDS = 60
_OUTPUT_CHARACTERS = 1500
_NUMBER = r"\d+(?:\.\d*)?(?:e-\d+)?|\.\d+"
_SCORE = re.compile(
    rf"^[ \t]*score[ \t]*[:=][ \t]*({_NUMBER})[ \t]*(?:(%)|/[ \t]*({_NUMBER}))?[ \t\r]*$",
    re.IGNORECASE | re.MULTILINE,
)


class NoScoreError(Exception):
    """The grader gave no score. The message has the reason and part of the output."""

    def __init__(self, reason: str, result: CommandResult) -> None:
        super().__init__(f"{reason}\n{abridge(result.output, _OUTPUT_CHARACTERS)}".rstrip())


@dataclass(frozen=True)
class Grader:
    config: GraderConfig
    folder: str  # The name of the held-out folder in a checkout.
    files: Files
    command: str
    environ: Mapping[str, str]

    @classmethod
    def of(cls, suite: Suite, environ: Mapping[str, str]) -> Self:
        if problem := sandbox_problem():
            raise CoaseError(f"Only the sandbox keeps agents from the grader. {problem}")
        config, folder, files = suite.config.grader, suite.held_out.name, held_out_files(suite)
        if config.command:
            return cls(config, folder, files, config.command, environ)
        runner = f"{folder}/{_RUNNER}"
        files[runner] = File(Path(__file__).with_name("sqllogictest.py").read_bytes())
        command = ["python", "-I", f"./{runner}", f"--engine={config.sqllogictest}", f"./{folder}"]
        return cls(config, folder, files, shlex.join(command), environ)

    @property
    def digest(self) -> str:
        return digest(self.files, self.config.model_dump(exclude_defaults=True))

    async def preflight(
        self, start: Places, overrides: dict[str, Any], hidden: Sequence[Path]
    ) -> None:
        """Check, before any money is spent, that the grader works and `hidden` is unreadable."""
        settings = self._settings(start, overrides)
        base = Repository(start.root).snapshot("HEAD")
        exposed = [each.resolve() for each in exposed_paths(settings, self.environ, start.root)]
        async with self._pool(start, settings, None) as pool:
            for path in hidden:
                probe = f"! test -e {shlex.quote(str(path))}"
                result = await pool.run(Draft(base), probe, owner=VERIFIER, timeout=_PROBE_SECONDS)
                is_exposed = any(path.is_relative_to(p) or p.is_relative_to(path) for p in exposed)
                if is_exposed or (result.exit_code and not result.setup_failed):
                    raise CoaseError(
                        f"Agents could read {path}. Their sandbox shows system folders, toolchains "
                        "and a harness's own paths. Move it elsewhere, such as your home folder."
                    )
            try:
                score_of(await self._run(pool, base), self.config.tests)
            except NoScoreError as error:
                raise CoaseError(
                    f"The starting repository gets no score. {error}\nA grader must give one even "
                    "when nothing is built: have it print a line such as `score: 0/40`."
                ) from None

    async def grade(self, places: Places, history: RunHistory) -> tuple[GradedCommit, ...]:
        """Score the base, the last commit, and a sample of those between."""
        state, repository = history.state, Repository(places.root)
        settings = self._settings(places, state.configuration.overrides)
        sample = sample_evenly(history.landings, self.config.points)
        points = []
        setup = state.chosen_check.setup if state.chosen_check else None
        async with self._pool(places, settings, setup) as pool:
            for landing in (TimedCommit(0, 0, state.base), *sample):
                result = await self._run(pool, repository.snapshot(landing.commit))
                points.append(self._graded(landing, result))
        return tuple(points)

    def _graded(self, landing: TimedCommit, result: CommandResult) -> GradedCommit:
        try:
            score = score_of(result, self.config.tests)
        except NoScoreError as error:
            return GradedCommit(**landing._asdict(), score=0, problem=str(error))
        output = "" if score else abridge(result.output, _OUTPUT_CHARACTERS).strip()
        return GradedCommit(**landing._asdict(), score=score, output=output)

    async def _run(self, pool: Pool, commit: CommitSnapshot) -> CommandResult:
        # Remove what agents left in the grader's folder, or it could replace the grader.
        cleared = dict.fromkeys([self.folder, *commit.paths(self.folder)])
        draft = Draft(commit).changed(cleared).changed(self.files)
        command = f"export COASE_KEEP_GOING=0; {self.command}"  # It may score by an exit status.
        if self.config.build:  # A commit that does not build is graded too.
            command = f"sh -c {shlex.quote(self.config.build)}; {command}"
        # In a used checkout, such a commit would be graded on an earlier one's program.
        timeout = self.config.timeout
        return await pool.check(draft, command, owner=VERIFIER, timeout=timeout, fresh=True)

    def _settings(self, places: Places, overrides: dict[str, Any]) -> Settings:
        layers = load_layers(places.root, overrides, self.environ)
        layers, _ = withhold_keys(layers, places.root, self.environ)  # It calls no model.
        require_trust(layers, places.root, self.environ)
        return layers.settings

    @contextlib.asynccontextmanager
    async def _pool(
        self, places: Places, settings: Settings, chosen_setup: str | None
    ) -> AsyncIterator[Pool]:
        # Checkouts and package caches are keyed by `git_dir`, so the run shares none of these.
        separate = replace(places, git_dir=places.state / "grading")
        sandbox = settings.sandbox.model_copy(update={"mode": "required"})
        secrets = secrets_in(settings, self.environ)
        pool = Pool(separate, Repository(places.root), settings.run, sandbox, self.environ, secrets)
        pool.setup = chosen_setup if settings.run.setup is None else settings.run.setup
        try:
            async with pool:
                yield pool
        finally:
            disk.remove(separate.cache)


def score_of(result: CommandResult, tests: int | None) -> float:
    """The score, from 0 to 1. If the XML has fewer than `tests` tests, the rest count as failed."""
    if result.setup_failed:
        raise NoScoreError("Setup failed.", result)
    if result.timed_out:
        raise NoScoreError("The grader did not end within `grader.timeout`.", result)
    # A test runner quotes source and what the code printed, either of which may read as a score.
    has_report = result.tests or "build_failed" in result.problems
    output = result.output.rstrip().rpartition("\n")[2] if has_report else result.output
    if printed := _SCORE.findall(output):
        points, percent, maximum = printed[-1]
        whole = 100 if percent else float(maximum or 1)
        if not whole or float(points) > whole:
            raise NoScoreError("The score is not between 0 and 1.", result)
        return float(points) / whole
    ran = [status for status in (result.tests or {}).values() if status != "skipped"]
    if "build_failed" in result.problems:
        ran.append("failed")  # For the tests that could not be loaded.
    if ran:
        return ran.count("passed") / max(len(ran), tests or 0)
    raise NoScoreError("The grader printed no `score:` line, and wrote no JUnit XML.", result)


def sample_evenly(landings: Sequence[TimedCommit], limit: int) -> list[TimedCommit]:
    """At most `limit` landings, evenly spaced and ending with the last."""
    number = min(limit, len(landings))
    return [landings[n * len(landings) // number - 1] for n in range(1, number + 1)]
