"""Starting agents: a task's own, and the reviewers, arbiters and advisers that serve it."""

import re
from collections.abc import Collection, Mapping

from coase.agents.agent import Agent, Role
from coase.agents.gateway import ModelGateway
from coase.agents.harness.runner import HarnessRunner
from coase.agents.loop import AgentLoop
from coase.config.settings import is_harness
from coase.journal.ledger import Ledger
from coase.records.events import Event
from coase.records.tasks import Outcome
from coase.records.text import decode
from coase.swarm.coordination.guide import Guide
from coase.swarm.prompts.rendering import render
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk

_TASK_LINE = "\0task\0"


class AgentRunner:
    def __init__(
        self,
        ledger: Ledger,
        trunk: Trunk,
        guide: Guide,
        gateway: ModelGateway,
        loop: AgentLoop,
        driver: HarnessRunner,
        kinds: Collection[str],
    ) -> None:
        self._ledger = ledger
        self._trunk = trunk
        self._guide = guide
        self._gateway = gateway
        self._loop = loop
        self._driver = driver
        self._kinds = sorted(kinds)  # Of question. A resume may change them, so no tool lists them.

    async def prepare(self, model: str) -> None:
        """Raises `CoaseError` for a model or a harness that cannot be used."""
        await (self._driver if is_harness(model) else self._gateway).prepare(model)

    async def run(self, agent: Agent) -> Outcome:
        """Go on from wherever the agent's transcript stops, until its attempt ends."""
        return await (self._driver if is_harness(agent.model) else self._loop).run(agent)

    def agent(self, id: str, task: str, role: Role, model: str) -> Agent:
        """The agent as the journal has it, which may be not yet started."""
        return Agent(self._ledger, self._trunk, id=id, task=task, role=role, model=model)

    def brief(
        self, agent: Agent, template: str, facts: Mapping[str, object], *events: Event
    ) -> None:
        """Start an agent. What all agents are told comes first, so that providers can cache it."""
        room = self._gateway.max_prompt_characters(agent.model)
        file = self._trunk.tip.file("AGENTS.md")
        rules = file and decode(file.content)
        kinds = self._kinds if "ask" in agent.role.tools else ()
        shared = render(
            "preamble",
            guide=self._guide.index(),
            rules=rules and rules.text,
            kinds=kinds,
            room=room,
        )
        text = f"{shared}\n\n{render(template, task_line=_TASK_LINE, room=room, **facts)}"
        # Scripts and recordings find an agent's task by the one line that starts this way.
        text = re.sub(r"^Task:", " Task:", text, flags=re.MULTILINE)
        agent.start(text.replace(_TASK_LINE, f"Task: {agent.task}", 1).lstrip("\n"), *events)

    async def consult(
        self,
        id: str,
        task: str,
        role: Role,
        model: str,
        template: str,
        facts: Mapping[str, object],
        draft: Draft | None = None,
    ) -> Outcome:
        """Run an agent to its end. One that has already ended costs nothing again."""
        agent = self.agent(id, task, role, model)
        if not agent.started:
            if draft:
                agent.draft = draft
            self.brief(agent, template, facts)
        return await self.run(agent)
