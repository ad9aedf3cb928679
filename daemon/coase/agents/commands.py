"""The `run` tool, which runs a bash command on an agent's draft, and what such commands leave."""

import contextlib
import shlex
import signal
from collections.abc import AsyncIterator, Callable
from typing import Annotated, NamedTuple

import anyio.to_thread
from pydantic import Field

from coase.agents import reading, writing
from coase.agents.agent import Agent
from coase.agents.background import browser_advice, describe_ending, describe_loss, describe_start
from coase.agents.tools import ToolError, ToolResult
from coase.checkouts.jobs import CommandResult
from coase.checkouts.pool import Pool
from coase.checkouts.scratch import ScratchFolder
from coase.images import MAX_FILE_BYTES
from coase.records.errors import CoaseError
from coase.records.events import Messaged
from coase.records.files import Edits
from coase.records.paths import repo_path
from coase.records.runs import DAEMON
from coase.records.tasks import ON_TRUNK
from coase.records.text import abridge
from coase.records.turns import BackgroundChanged

_MAX_SECONDS = 3600
_START_SECONDS = 15
_MAX_BACKGROUND = 5
_BROKEN_PIPE = 128 + signal.SIGPIPE
_CHECK_OUTPUT_CHARACTERS = 12_000
_BACKGROUND = (
    "Keep it running for your later commands, as for a server. The call returns when it listens "
    "on a port. No check can reach it."
)
_MUST_PASS = "If it fails, a `finish` later in this reply is not run."

Command = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=100_000)]
AnyPath = Annotated[str, Field(description="From the root, or $COASE_SCRATCH/NAME.")]


class _Report(NamedTuple):
    lines: list[str]
    passed: bool  # A background command passes if it is still running.


class CommandTools:
    def __init__(self, pool: Pool, seconds: Callable[[], float], run: str) -> None:
        """`seconds` gives the time limit for a command that names none."""
        self._pool = pool
        self._seconds = seconds
        self._run = run

    @contextlib.asynccontextmanager
    async def attempt(self, agent: Agent) -> AsyncIterator[None]:
        """The agent's background commands end with this block. It is told when it continues."""
        if (lost := agent.transcript.background) and not agent.transcript.outcome:
            notice = Messaged(sender=DAEMON, to=agent.id, text=describe_loss(lost))
            agent.record(BackgroundChanged(agent=agent.id, commands=()), notice)
        try:
            yield
        finally:
            await self._pool.end_background(agent.id)
        outcome = agent.transcript.outcome
        if outcome and outcome.state in ON_TRUNK:  # Otherwise it may get another attempt.
            await self._scratch(agent).remove()

    def browser_advice(self, agent: Agent) -> str:
        """How the agent can look at a web page. Empty if it cannot."""
        can_serve = any(tool.function == self.run for tool in agent.role.tools.values())
        return browser_advice(self._pool.find_browser()) if can_serve else ""

    async def run(
        self,
        agent: Agent,
        command: Command,
        timeout: Annotated[float | None, Field(gt=0, description="Seconds.")] = None,
        background: Annotated[bool, Field(description=_BACKGROUND)] = False,
        must_pass: Annotated[bool, Field(description=_MUST_PASS)] = False,
    ) -> ToolResult:
        """Run a command in bash, at the root of a checkout of your files.

        `pipefail` is on, as it is for your check: a pipe fails if any part does. `head` and
        `grep -q` can make the part before them fail, so prefer `tail`, and `grep ... >/dev/null`.
        What it changes there becomes part of your work, unless .gitignore covers it, so put
        scratch files in $COASE_SCRATCH, which lasts. It has no input, and no process outlives it.
        """
        seconds = min(timeout or (_START_SECONDS if background else self._seconds()), _MAX_SECONDS)
        lines = await self._take_endings(agent)
        report = await (self._start if background else self._wait_for)(agent, command, seconds)
        lines += report.lines
        lines += await self._take_endings(agent)
        own = self._pool.background_of(agent.id)
        running = tuple(each.command for each in own.running) if own else ()
        if not running:
            await self._pool.end_background(agent.id)
        changed = running != agent.transcript.background
        events = [BackgroundChanged(agent=agent.id, commands=running)] if changed else []
        text = "\n".join(filter(None, lines))
        return ToolResult(text, events=events, failed=must_pass and not report.passed)

    async def read(
        self,
        agent: Agent,
        path: AnyPath,
        start: reading.LineNumber = 1,
        end: reading.LineNumber | None = None,
    ) -> str | ToolResult:
        """Read a file or image, or lines `start` to `end`. The line numbers are not part of it."""
        scratch = self._scratch(agent)
        if (name := scratch.name_in(path)) is not None:
            return await self._read_scratch(agent, scratch, name, start, end)
        return await reading.read(agent, _in_repository(path), start, end)

    async def write(self, agent: Agent, path: AnyPath, content: str) -> str:
        """Create a file, or replace all of it. To change part of a file, use `edit`."""
        scratch = self._scratch(agent)
        if (name := scratch.name_in(path)) is None:
            return await writing.write(agent, _in_repository(path), content)
        try:
            await anyio.to_thread.run_sync(scratch.write, name, content.encode(errors="replace"))
        except OSError as error:
            raise ToolError(f"{path} was not written. {error.strerror}.") from None
        return f"Wrote {path}."

    async def _wait_for(self, agent: Agent, command: str, seconds: float) -> _Report:
        result = await self._pool.run(
            agent.draft,
            command,
            owner=agent.id,
            timeout=seconds,
            bash=True,
            scratch=self._scratch(agent),
        )
        # Agents read files with commands too, and truncated output costs them a turn.
        output = describe_result(result, limit=len(result.output))
        return _Report([output, *self._keep_edits(agent, result.edits)], result.exit_code == 0)

    def _keep_edits(self, agent: Agent, edits: Edits) -> list[str]:
        """Add a command's changes to the draft, and say which."""
        kept, notes = writing.drop_read_only(agent, edits)
        writing.apply_edits(agent, kept)
        return [f"It changed:\n{reading.listing(list(kept), 30)}", *notes] if kept else notes

    async def _start(self, agent: Agent, command: str, seconds: float) -> _Report:
        earlier = self._pool.background_of(agent.id)
        others = [each for each in earlier.running if each.command != command] if earlier else []
        if len(others) >= _MAX_BACKGROUND:
            logs = ", ".join(each.log for each in others)
            raise ToolError(
                f"You have {len(others)} background commands already. End one by deleting its log "
                f"in $COASE_SCRATCH: {logs}."
            )
        try:
            started = await self._pool.start_background(
                agent.draft, command, owner=agent.id, timeout=seconds, scratch=self._scratch(agent)
            )
        except CoaseError as error:
            raise ToolError(
                f"No command can run in the background here. {error} Start the server with `&` in "
                "the same command as its client."
            ) from None
        if isinstance(started, CommandResult):
            return _Report([describe_result(started)], passed=False)
        own = self._pool.background_of(agent.id)
        assert own
        if started.ending or started.monitor.returncode is not None:
            return _Report([own.log_of(started)], passed=False)
        advice = self.browser_advice(agent) if started.ports else ""
        advice = "" if advice in agent.context_text() else advice
        return _Report([*describe_start(started, own), advice, own.log_of(started)], passed=True)

    async def _take_endings(self, agent: Agent) -> list[str]:
        own = self._pool.background_of(agent.id)
        return [describe_ending(each, own) for each in await own.take_ended()] if own else []

    async def _read_scratch(
        self, agent: Agent, scratch: ScratchFolder, name: str, start: int, end: int | None
    ) -> str | ToolResult:
        path, is_image = f"$COASE_SCRATCH/{name}", reading.is_image(name)
        limit = MAX_FILE_BYTES + 1 if is_image else 0
        if (content := await anyio.to_thread.run_sync(scratch.read, name, limit)) is None:
            raise ToolError(f"There is no file {path}. A link or a folder cannot be read.")
        if is_image:
            return await reading.show_image(path, content)
        # A command prints it, since only its checkout knows all the secrets to redact.
        lines = f"{max(start, 1)},{end or '$'}p"
        command = f'cat -n "$COASE_SCRATCH"/{shlex.quote(name)} | sed -n {shlex.quote(lines)}'
        return await self.run(agent, command)

    def _scratch(self, agent: Agent) -> ScratchFolder:
        return self._pool.scratch_folder(f"{self._run}/{agent.id}")


def _in_repository(path: str) -> str:
    try:
        return repo_path(path)
    except ValueError as error:
        raise ToolError(f"`path`: {error}.") from None


def describe_result(result: CommandResult, limit: int = _CHECK_OUTPUT_CHARACTERS) -> str:
    """A command's exit status and output, as text for an agent."""
    if result.setup_failed:
        status = "The project's setup failed, so the command did not run."
    elif result.timed_out:
        status = f"Stopped after {result.seconds:.0f} s, at its time limit."
    elif result.exit_code == _BROKEN_PIPE:
        status = (
            f"Exit status {_BROKEN_PIPE}: part of a pipe was stopped early, because the next part, "
            "such as `head` or `grep -q`, had read enough. It may have had no other fault."
        )
    else:
        status = f"Exit status {result.exit_code}."
    return f"{status}\n{abridge(result.output, limit)}".rstrip()
