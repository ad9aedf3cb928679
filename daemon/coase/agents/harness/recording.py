"""Journals what a harness does and what it costs, as the same events that a model produces."""

import hashlib
import json
import math
import re
import uuid
from typing import Any

from coase.agents.agent import Agent
from coase.agents.harness.steps import OwnToolUsed, SwarmToolCalled
from coase.checkouts.lease import HarnessProcess
from coase.journal.ledger import Ledger
from coase.models.history import without_surrogates
from coase.records.events import CallReserved, CallSettled
from coase.records.tasks import Outcome
from coase.records.text import abridge
from coase.records.turns import AgentEnded, CallAnswered, Replied, Told

_MAX_CHARACTERS = 12_000


class TranscriptRecorder:
    """Records each tool call as one turn, together with the text that came before it."""

    def __init__(self, agent: Agent, process: HarnessProcess) -> None:
        self._agent = agent
        self._process = process
        self._text: list[str] = []

    def add_text(self, text: str) -> None:
        self._text.append(text)

    def record_swarm_call(self, called: SwarmToolCalled) -> None:
        """Leaves the call pending, for `AgentLoop` to answer."""
        self._agent.record(self._reply(called.name, called.arguments))

    def record_own_tool(self, used: OwnToolUsed) -> None:
        output = abridge(self._clean(used.output), _MAX_CHARACTERS) or "(nothing)"
        mark = None if used.refused else self._progress_mark(used)
        answer = CallAnswered(agent=self._agent.id, text=output, mark=mark)
        # Under a name that any provider accepts, since a model may continue this history.
        self._agent.record(self._reply(f"harness_{used.kind}", used.arguments), answer)

    def record_text_turn(self, nudge: str) -> None:
        """Record a turn with no call: the final answer if the role gives one, else send `nudge`."""
        agent, text = self._agent, self._take_text()
        message = {"role": "assistant", "content": text or "(nothing)"}
        reply = Replied(agent=agent.id, message=message)
        if agent.role.answers and text:
            outcome = Outcome(state="landed", summary=text)
            agent.record(reply, AgentEnded(agent=agent.id, outcome=outcome))
        else:
            agent.record(reply, Told(agent=agent.id, text=nudge))

    def _reply(self, name: str, arguments: dict[str, Any]) -> Replied:
        encoded = self._clean(json.dumps(arguments, ensure_ascii=False))
        function = {"name": name, "arguments": encoded}
        call = {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}
        content = {"content": text} if (text := self._take_text()) else {}
        message = {"role": "assistant", "tool_calls": [call], **content}
        return Replied(agent=self._agent.id, message=message)

    def _take_text(self) -> str:
        parts, self._text = self._text, []
        return self._clean("".join(parts)).strip()

    def _clean(self, text: str) -> str:
        """Redact secrets and make paths relative: the next session may use another checkout."""
        redacted = self._process.redact(without_surrogates(text))
        return redacted.replace(str(self._process.folder), ".")

    def _progress_mark(self, used: OwnToolUsed) -> str:
        """A hash of the call and its result, by which the supervisor spots repeats.

        Numbers in the output are left out: most are times and addresses, which differ on every run.
        """
        output = re.sub(r"0x[0-9a-f]+|\d+", "", used.output)
        key = json.dumps([used.kind, used.arguments, self._agent.draft.fingerprint, output])
        return hashlib.sha1(key.encode()).hexdigest()[:12]


class CostRecorder:
    """Records the costs that a harness reports. A cost that it does not report stays unknown.

    Each prompt is journalled as an unpriced call, which is withdrawn if the reported costs cover
    all of that prompt's work.
    """

    def __init__(self, ledger: Ledger, agent: Agent) -> None:
        self._ledger = ledger
        self._agent = agent
        self._open_call: str | None = None
        self._reported = 0.0
        self._covered = False

    def begin_prompt(self) -> None:
        reserved = self._reservation()
        self._open_call, self._covered = reserved.call, False
        self._ledger.record(reserved)

    def mark_unreported(self) -> None:
        """Note that the harness has done more work since its last cost report."""
        self._covered = False

    def report(self, total: float) -> None:
        """Charge the rise in the session's total. Zero means that the model has no known price."""
        if math.isfinite(total) and total > self._reported:
            reserved, more = self._reservation(), total - self._reported
            self._ledger.record(reserved, CallSettled(call=reserved.call, usd=more))
            self._reported, self._covered = total, True

    def end_prompt(self, *, completed: bool) -> None:
        if call := self._open_call:
            self._open_call = None
            covered = completed and self._covered
            self._ledger.record(CallSettled(call=call, usd=0.0, billed=not covered))

    def _reservation(self) -> CallReserved:
        agent = self._agent
        return CallReserved(
            call=uuid.uuid4().hex, role=agent.role.name, task=agent.task, model=agent.model, usd=0.0
        )
