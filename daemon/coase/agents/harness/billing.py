"""What a harness costs. Only it knows, so a price that it has not reported stays unknown."""

import math
import uuid

from coase.agents.agent import Agent
from coase.journal.ledger import Ledger
from coase.records.events import CallReserved, CallSettled


class Bill:
    """Each prompt is an unpriced call. It is withdrawn if the prices reported cover all of it."""

    def __init__(self, ledger: Ledger, agent: Agent) -> None:
        self._ledger = ledger
        self._agent = agent
        self._prompt: str | None = None
        self._reported = 0.0
        self._covered = False

    def open(self) -> None:
        reserved = self._reservation()
        self._prompt, self._covered = reserved.call, False
        self._ledger.record(reserved)

    def grow(self) -> None:
        """The harness has done more than it has reported a price for."""
        self._covered = False

    def report(self, total: float) -> None:
        """A total of zero says nothing: harnesses report that for a model without a price."""
        if math.isfinite(total) and total > self._reported:
            reserved, more = self._reservation(), total - self._reported
            self._ledger.record(reserved, CallSettled(call=reserved.call, usd=more))
            self._reported, self._covered = total, True

    def close(self, *, rested: bool) -> None:
        if call := self._prompt:
            self._prompt = None
            covered = rested and self._covered
            self._ledger.record(CallSettled(call=call, usd=0.0, billed=not covered))

    def _reservation(self) -> CallReserved:
        agent = self._agent
        return CallReserved(
            call=uuid.uuid4().hex, role=agent.role.name, task=agent.task, model=agent.model, usd=0.0
        )
