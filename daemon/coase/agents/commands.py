"""The tool that runs a command on a draft."""

from typing import Annotated

from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.reading import listing
from coase.agents.writing import apply
from coase.checkouts.pool import Pool
from coase.checkouts.results import CommandResult
from coase.records.text import abridge

_MAX_SECONDS = 3600
_CHECK_OUTPUT = 12_000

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
        """Run a shell command at the root of a checkout of your files.

        What it changes there becomes part of your work, unless .gitignore covers it, so put
        scratch files in /tmp. It has no input, and neither /tmp nor a process outlives it.
        """
        seconds = min(timeout or self._seconds, _MAX_SECONDS)
        ran = await self._pool.run(agent.draft, command, owner=agent.id, timeout=seconds)
        apply(agent, ran.edits)
        changed = f"\nIt changed:\n{listing(list(ran.edits), 30)}" if ran.edits else ""
        # Agents read files with commands too, and a cut costs them a turn.
        return describe_result(ran, limit=len(ran.output)) + changed


def describe_result(ran: CommandResult, limit: int = _CHECK_OUTPUT) -> str:
    """How a command ended, and what it printed."""
    if ran.setup_failed:
        ending = "The project's setup failed, so the command did not run."
    elif ran.timed_out:
        ending = f"Stopped after {ran.seconds:.0f} s, at its time limit."
    else:
        ending = f"Exit status {ran.exit_code}."
    return f"{ending}\n{abridge(ran.output, limit)}".rstrip()
