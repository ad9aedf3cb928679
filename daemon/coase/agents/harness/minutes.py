"""A harness's steps, written as the turns that a model's would be."""

import hashlib
import json
import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from coase.agents.agent import Agent
from coase.agents.harness.steps import Called, Used
from coase.records.tasks import Outcome
from coase.records.text import abridge
from coase.records.turns import AgentEnded, CallAnswered, Replied, Told

_MAX_CHARACTERS = 12_000


class Minutes:
    """Each call is one turn, with whatever was said before it."""

    def __init__(self, agent: Agent, checkout: Path, redact: Callable[[str], str]) -> None:
        self._agent = agent
        self._checkout = str(checkout)
        self._redact = redact
        self._said: list[str] = []

    def hear(self, text: str) -> None:
        self._said.append(text)

    def call(self, called: Called) -> None:
        """It is left pending, for the loop to answer."""
        self._agent.record(self._reply(called.name, called.arguments))

    def use(self, used: Used) -> None:
        output = abridge(self._clean(used.output), _MAX_CHARACTERS) or "(nothing)"
        mark = None if used.refused else self._mark(used)
        answer = CallAnswered(agent=self._agent.id, text=output, mark=mark)
        # Under a name that any provider takes, since a model may carry this history on.
        self._agent.record(self._reply(f"harness_{used.kind}", used.arguments), answer)

    def rest(self, nudge: str) -> None:
        """A turn without a call. It ends an agent that answers, and earns any other a nudge."""
        agent, text = self._agent, self._words()
        reply = Replied(
            agent=agent.id, message={"role": "assistant", "content": text or "(nothing)"}
        )
        if agent.role.answers and text:
            outcome = Outcome(state="landed", summary=text)
            agent.record(reply, AgentEnded(agent=agent.id, outcome=outcome))
        else:
            agent.record(reply, Told(agent=agent.id, text=nudge))

    def _reply(self, name: str, arguments: dict[str, Any]) -> Replied:
        function = {
            "name": name,
            "arguments": self._clean(json.dumps(arguments, ensure_ascii=False)),
        }
        call = {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}
        words = {"content": text} if (text := self._words()) else {}
        message = {"role": "assistant", "tool_calls": [call], **words}
        return Replied(agent=self._agent.id, message=message)

    def _words(self) -> str:
        said, self._said = self._said, []
        return self._clean("".join(said)).strip()

    def _clean(self, text: str) -> str:
        """Paths become relative, since the agent's next session may be in another checkout."""
        storable = text.encode(errors="replace").decode()  # JSON can carry half a surrogate pair.
        return self._redact(storable).replace(self._checkout, ".")

    def _mark(self, used: Used) -> str:
        """Numbers in a tool's output are mostly times and addresses, which differ on every run."""
        output = re.sub(r"0x[0-9a-f]+|\d+", "", used.output)
        essence = json.dumps([used.kind, used.arguments, self._agent.draft.fingerprint, output])
        return hashlib.sha1(essence.encode()).hexdigest()[:12]
