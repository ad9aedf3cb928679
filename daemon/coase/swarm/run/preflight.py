"""What happens before any model call: a run that cannot be verified does not start."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from coase.checkouts.ecosystems.base import ProjectCommands
from coase.checkouts.ecosystems.detection import detect
from coase.checkouts.ecosystems.registry import DEFAULT_GITIGNORE
from coase.checkouts.results import CommandResult
from coase.config.places import CONFIG_NAME
from coase.git.snapshot import CommitSnapshot
from coase.records.errors import CoaseError
from coase.records.files import File
from coase.records.runs import DAEMON, Order, Origin
from coase.records.text import abridge, count
from coase.swarm.verifying.checks import WHOLE_CHECK, Checks, failures, list_tests
from coase.trunk.change import Change
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk

FIRST_CHECK_SECONDS = 3600
_SHORTEST_LIMIT_SECONDS = 300
_NOT_FOUND = 127
_PAPERWORK = re.compile(r"(?i)\.(md|txt|rst|html?|pdf)$|(^|/)(coase\.toml|licen[cs]e|readme)$")


@dataclass(frozen=True)
class Baseline:
    seconds: float
    failing: frozenset[str]


def project_in(snapshot: CommitSnapshot) -> ProjectCommands:
    def read(path: str) -> bytes | None:
        file = snapshot.file(path)
        return file.content if file else None

    return detect(list(snapshot.paths()), read)


def check_limit(first_run_seconds: float) -> float:
    """Room for the suite to grow, and for a busy machine."""
    return max(_SHORTEST_LIMIT_SECONDS, 10 * first_run_seconds)


async def take_baseline(
    checks: Checks, base: CommitSnapshot, verify: str | None, tell: Callable[[str], None]
) -> Baseline:
    tell(f"Running `{verify}` on the base." if verify else "Preparing a checkout.")
    ran = await checks.result(Draft(base), verify or "true")
    output = abridge(ran.output, 3000).rstrip()
    if ran.setup_failed:
        raise CoaseError(f"{output}\nMend that, or set `run.setup` in coase.toml.")
    if ran.timed_out:
        raise CoaseError(
            f"`{verify}` did not end in {ran.seconds:.0f} s. "
            "Set `run.check_timeout`, or a quicker `run.verify`."
        )
    if _lacks_its_program(ran, verify or ""):
        raise CoaseError(
            f"The check `{verify}` cannot run in a checkout:\n{output}\nInstall its program "
            "or declare it as a dependency, or name another check with `--verify`."
        )
    return Baseline(ran.seconds, failures(ran))


def _lacks_its_program(ran: CommandResult, command: str) -> bool:
    module = re.search(r"^\S*python[\d.]*: No module named (\w+)", ran.output, re.MULTILINE)
    return ran.exit_code == _NOT_FOUND or bool(
        module and module[1] in ("pytest", "tox", "nox") and module[1] in command
    )


def describe_start(order: Order, origin: Origin, baseline: Baseline) -> list[str]:
    """What the user should know about where the run begins."""
    lines = []
    read_anyway = {CONFIG_NAME, *(each.path for each in order.documents)}
    if left_out := set(origin.left_out) - read_anyway:
        paths = list_tests(left_out, 10)
        lines.append(f"Uncommitted changes are left out; `--include-dirty` takes them in:{paths}")
    if baseline.failing:
        what = (
            "The check fails"
            if WHOLE_CHECK in baseline.failing
            else f"{count(len(baseline.failing), 'test')} failed"
        )
        owed = "to be fixed, unless you pass `--excuse-failing`"
        fate = "excused" if order.excuse_failing else owed
        lines.append(f"{what} on the base: {fate}.{list_tests(baseline.failing)}")
    return lines


async def give_gitignore(trunk: Trunk, base: CommitSnapshot) -> None:
    """In a new project, the first command would otherwise commit its build output."""
    if all(_PAPERWORK.search(path) for path in base.paths()):
        draft = Draft(base).changed({".gitignore": File(DEFAULT_GITIGNORE.encode())})
        await trunk.submit(
            Change("gitignore", DAEMON, draft, "Ignore build output and environments")
        )
