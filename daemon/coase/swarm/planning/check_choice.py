"""The `configure` tool, which sets the run's check where none was given or detected."""

from typing import Annotated

from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.commands import Command
from coase.agents.tools import ToolError
from coase.checkouts.pool import Pool
from coase.journal.ledger import Ledger
from coase.records.events import CheckChosen, Noticed


class CheckChooser:
    def __init__(self, ledger: Ledger, pool: Pool, user_setup: str | None) -> None:
        self._ledger = ledger
        self._pool = pool
        self._user_setup = user_setup

    async def configure(
        self,
        agent: Agent,
        verify: Annotated[Command, Field(description="The usual command to run all tests.")],
        setup: Annotated[
            Command | None,
            Field(
                description="Installs dependencies. Leave it out for Python, Node, Rust and Go, "
                "whose manifests are installed by themselves."
            ),
        ] = None,
    ) -> str:
        """Set the command that decides whether the run is verified. The user sees it."""
        if user_check := self._ledger.state.configuration.verify:
            raise ToolError(f"The run has its check, which only the user can change: {user_check}")
        notice = f"The check is `{verify}`" + (f", after `{setup}`." if setup else ".")
        self._ledger.record(CheckChosen(verify=verify, setup=setup), Noticed(text=notice))
        if self._user_setup is None:
            self._pool.setup = setup
        return notice
