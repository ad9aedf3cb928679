"""Checks the base before any model call, so that a run that cannot be verified does not start."""

import re
import textwrap
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from coase.checkouts.ecosystems.base import ProjectCommands
from coase.checkouts.ecosystems.detection import detect
from coase.checkouts.ecosystems.registry import DEFAULT_GITIGNORE
from coase.checkouts.jobs import CommandResult
from coase.config.places import CONFIG_NAME
from coase.config.settings import SandboxSettings
from coase.git.snapshot import CommitSnapshot
from coase.records.errors import CoaseError
from coase.records.files import File, content_of
from coase.records.runs import DAEMON, Order, Origin, RedBaseChoice
from coase.records.text import abridge, count
from coase.swarm.run.diagnosis import likely_causes, missing_programs
from coase.swarm.verifying.baseline import excusable, red_base_warnings
from coase.swarm.verifying.checks import Checks, list_tests
from coase.swarm.verifying.comparison import named
from coase.trunk.change import Change
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk

AskUser: TypeAlias = Callable[[str], Awaitable[RedBaseChoice]]
"""Shows the user an account of a red base. If they stop instead, the caller is cancelled."""

_OUTPUT_CHARACTERS = 3000
_COMMAND_NOT_FOUND = 127
_NON_CODE_FILE = re.compile(r"(?i)\.(md|txt|rst|html?|pdf)$|(^|/)(coase\.toml|licen[cs]e|readme)$")


def detect_project(snapshot: CommitSnapshot) -> ProjectCommands:
    return detect(list(snapshot.paths()), lambda path: content_of(snapshot.file(path)))


async def take_baseline(
    checks: Checks, base: CommitSnapshot, verify: str | None, on_progress: Callable[[str], None]
) -> CommandResult:
    on_progress(f"Running `{verify}` on the base." if verify else "Preparing a checkout.")
    result = await checks.result(Draft(base), verify or "true")
    output = "\n".join(filter(None, [_excerpt(result), missing_programs(result.output)]))
    if result.setup_failed:
        raise CoaseError(
            f"Setup failed on the base:\n{output}\nFix that, or set `run.setup` in coase.toml."
        )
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


def describe_start(order: Order, origin: Origin) -> list[str]:
    """Return a warning about uncommitted changes, if the run does not see them."""
    read_anyway = {CONFIG_NAME, *(each.path for each in order.documents)}
    if not (left_out := set(origin.left_out) - read_anyway):
        return []
    paths = list_tests(left_out, 10)
    return [f"Uncommitted changes are left out; `--include-dirty` includes them:{paths}"]


def explain_failure(result: CommandResult, sandbox: SandboxSettings) -> str:
    """Return a check's output, indented, and then whatever it suggests the machine lacks."""
    return "\n".join([_excerpt(result), *likely_causes(result.output, sandbox)])


async def settle_red_base(
    order: Order,
    failing: frozenset[str],
    explanation: str,
    on_progress: Callable[[str], None],
    ask_user: AskUser | None,
) -> bool:
    """Show the user what already fails, and return whether it is excused."""
    tests = named(failing)
    failure = f"{count(len(tests), 'test')} failed" if tests else "The check fails"
    lines = [f"{failure} on the base.{list_tests(failing)}", f"The check's output:\n{explanation}"]
    lines += red_base_warnings(failing)
    if ask_user and not order.excuse_failing:
        return await ask_user("\n".join(lines)) == "excuse"
    must_fix = "The run must fix what fails, unless you pass `--excuse-failing`."
    in_full = failing.issubset(excusable(failing))
    excused = "What fails is excused." if in_full else "Only tests that fail are excused."
    for line in [*lines, excused if order.excuse_failing else must_fix]:
        on_progress(line)
    return order.excuse_failing


def _excerpt(result: CommandResult) -> str:
    output = abridge(result.output, _OUTPUT_CHARACTERS).strip("\n").rstrip()
    return textwrap.indent(output or f"(nothing, and exit status {result.exit_code})", "  ")


async def add_gitignore(trunk: Trunk, base: CommitSnapshot) -> None:
    """Give a new project a `.gitignore`, or its first command would commit build output."""
    if all(_NON_CODE_FILE.search(path) for path in base.paths()):
        draft = Draft(base).changed({".gitignore": File(DEFAULT_GITIGNORE.encode())})
        message = "Ignore build output and environments"
        await trunk.submit(Change("gitignore", DAEMON, draft, message))
