"""Checks the base before any model call, so that a run that cannot be verified does not start."""

import re
from collections.abc import Callable

from coase.checkouts.ecosystems.base import ProjectCommands
from coase.checkouts.ecosystems.detection import detect
from coase.checkouts.ecosystems.registry import DEFAULT_GITIGNORE
from coase.checkouts.jobs import CommandResult
from coase.config.places import CONFIG_NAME
from coase.git.snapshot import CommitSnapshot
from coase.records.errors import CoaseError
from coase.records.files import File, content_of
from coase.records.runs import DAEMON, Order, Origin
from coase.records.text import abridge, count
from coase.swarm.verifying.checks import WHOLE_CHECK, Checks, list_tests
from coase.trunk.change import Change
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk

_COMMAND_NOT_FOUND = 127
_NON_CODE_FILE = re.compile(r"(?i)\.(md|txt|rst|html?|pdf)$|(^|/)(coase\.toml|licen[cs]e|readme)$")


def detect_project(snapshot: CommitSnapshot) -> ProjectCommands:
    return detect(list(snapshot.paths()), lambda path: content_of(snapshot.file(path)))


async def take_baseline(
    checks: Checks, base: CommitSnapshot, verify: str | None, on_progress: Callable[[str], None]
) -> CommandResult:
    on_progress(f"Running `{verify}` on the base." if verify else "Preparing a checkout.")
    result = await checks.result(Draft(base), verify or "true")
    output = abridge(result.output, 3000).rstrip()
    if result.setup_failed:
        raise CoaseError(f"{output}\nFix that, or set `run.setup` in coase.toml.")
    if result.timed_out:
        raise CoaseError(
            f"`{verify}` did not end in {result.seconds:.0f} s. "
            "Set `run.check_timeout`, or a quicker `run.verify`."
        )
    if _program_is_missing(result, verify or ""):
        raise CoaseError(
            f"The check `{verify}` cannot run in a checkout:\n{output}\nInstall its program "
            "or declare it as a dependency, or name another check with `--verify`."
        )
    return result


def _program_is_missing(result: CommandResult, command: str) -> bool:
    module = re.search(r"^\S*python[\d.]*: No module named (\w+)", result.output, re.MULTILINE)
    return result.exit_code == _COMMAND_NOT_FOUND or bool(
        module and module[1] in ("pytest", "tox", "nox") and module[1] in command
    )


def describe_start(order: Order, origin: Origin, failing: frozenset[str]) -> list[str]:
    """Return warnings about uncommitted changes and tests that already fail."""
    lines = []
    read_anyway = {CONFIG_NAME, *(each.path for each in order.documents)}
    if left_out := set(origin.left_out) - read_anyway:
        paths = list_tests(left_out, 10)
        lines.append(f"Uncommitted changes are left out; `--include-dirty` includes them:{paths}")
    if failing:
        failed_tests = f"{count(len(failing), 'test')} failed"
        failure = "The check fails" if WHOLE_CHECK in failing else failed_tests
        must_fix = "to be fixed, unless you pass `--excuse-failing`"
        handling = "excused" if order.excuse_failing else must_fix
        lines.append(f"{failure} on the base: {handling}.{list_tests(failing)}")
    return lines


async def add_gitignore(trunk: Trunk, base: CommitSnapshot) -> None:
    """Give a new project a `.gitignore`, or its first command would commit build output."""
    if all(_NON_CODE_FILE.search(path) for path in base.paths()):
        draft = Draft(base).changed({".gitignore": File(DEFAULT_GITIGNORE.encode())})
        message = "Ignore build output and environments"
        await trunk.submit(Change("gitignore", DAEMON, draft, message))
