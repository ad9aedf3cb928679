"""The `run` tool, which runs a bash command on an agent's draft."""

import signal
from typing import Annotated

from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.reading import listing
from coase.agents.writing import apply_edits
from coase.checkouts.jobs import CommandResult
from coase.checkouts.pool import Pool
from coase.records.text import abridge

_MAX_SECONDS = 3600
_BROKEN_PIPE = 128 + signal.SIGPIPE
_CHECK_OUTPUT_CHARACTERS = 12_000

Command = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=100_000)]


class CommandTools:
    def __init__(self, pool: Pool, seconds: float) -> None:
        self._pool = pool
        self._seconds = seconds

    async def run(
        self,
        agent: Agent,
        command: Command,
        timeout: Annotated[float | None, Field(gt=0, description="Seconds.")] = None,
    ) -> str:
        """Run a command in bash, at the root of a checkout of your files.

        `pipefail` is on, as it is for your check: a pipe fails if any part does. `head` and
        `grep -q` can make the part before them fail, so prefer `tail`, and `grep ... >/dev/null`.
        What it changes there becomes part of your work, unless .gitignore covers it, so put
        scratch files in /tmp. It has no input, and neither /tmp nor a process outlives it.
        """
        seconds = min(timeout or self._seconds, _MAX_SECONDS)
        result = await self._pool.run(
            agent.draft, command, owner=agent.id, timeout=seconds, bash=True
        )
        apply_edits(agent, result.edits)
        changed = f"\nIt changed:\n{listing(list(result.edits), 30)}" if result.edits else ""
        # Agents read files with commands too, and truncated output costs them a turn.
        return describe_result(result, limit=len(result.output)) + changed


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
