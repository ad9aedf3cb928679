"""The tools that record a decision. Each decision lands at once, as its own commit."""

from dataclasses import replace
from typing import Annotated

import anyio
from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.tools import ToolError, ToolResult
from coase.design.catalog import is_in_force
from coase.design.decisions import Decision, render_decision
from coase.design.front_matter import with_fields
from coase.journal.state import RunState
from coase.records.errors import did_you_mean
from coase.records.events import DecisionsShown
from coase.records.files import File
from coase.records.text import printable
from coase.swarm.roles.registry import role_of
from coase.trunk.change import Change
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Landed
from coase.trunk.staging import filter_of
from coase.trunk.trunk import Trunk

Id = Annotated[
    str,
    Field(
        pattern=r"^[a-z0-9]+([-_][a-z0-9]+)*$", max_length=80, description="A slug: `row-format`."
    ),
]
Title = Annotated[str, Field(min_length=1, description="The decision itself, in one line.")]
Topic = Annotated[
    str, Field(min_length=1, description="The question that it settles, in a few words.")
]
Text = Annotated[
    str,
    Field(
        min_length=1,
        max_length=50_000,
        description="Exact enough that strangers would write code that fits together, and why.",
    ),
]
Scope = Annotated[list[str] | None, Field(description="Globs of the files that it concerns.")]
Supersedes = Annotated[list[str] | None, Field(description="The ids that it replaces.")]


class DecisionTools:
    def __init__(self, state: RunState, trunk: Trunk, folder: str) -> None:
        self._state = state
        self._trunk = trunk
        self._folder = folder.strip("/")
        self._writing = anyio.Lock()

    async def decide(
        self, agent: Agent, id: Id, title: Title, topic: Topic, text: Text, scope: Scope = None
    ) -> ToolResult:
        """Record a design decision as a file that code cites.

        Using the id of a decision of yours again revises it: its version rises, and tasks are
        opened to update all the code that cites it.
        """
        return await self.reconcile(agent, id, title, topic, text, scope)

    async def reconcile(
        self,
        agent: Agent,
        id: Id,
        title: Title,
        topic: Topic,
        text: Text,
        scope: Scope = None,
        supersedes: Supersedes = None,
    ) -> ToolResult:
        """Record the decision that stands.

        To keep one of the conflicting decisions as it is, repeat its id and text, and the code that
        cites it needs no change. Code that cites a superseded decision is updated by tasks opened
        for it.
        """
        path, owner = f"{self._folder}/{id}.md", f"{self._state.run}/{agent.task}"
        title, topic, text = map(printable, (title, topic, text))
        globs = tuple(map(printable, scope or ()))
        proposal = Decision(id, path, title, topic, scope=globs, owner=owner, text=text)
        async with self._writing:
            decision = self._resolve(agent, proposal)
            if f"decision:{agent.call_id}" not in self._state.landings:
                superseded = [self._supersede(each) for each in supersedes or () if each != id]
                await self._land(agent, decision, superseded)
        return self._tool_result(agent, self._trunk.index.decisions[decision.id])

    def _resolve(self, agent: Agent, proposal: Decision) -> Decision:
        """Turn a proposal into a new decision or a revision. If the id belongs to another planner,
        the proposal gets a different id and the same topic, so that a reconciler chooses.
        """
        existing = self._trunk.index.decisions.get(proposal.id)
        if existing is None:
            return proposal
        if existing.text.split() == proposal.text.split() and is_in_force(existing):
            scope = proposal.scope or existing.scope
            return replace(existing, scope=scope) if existing.owner else existing
        if existing.owner is None:
            raise ToolError(
                f"A person wrote `{existing.id}`, and only a person may change it. Follow it. "
                f"If it cannot stand, say so to the user.\n\n{existing.title}\n{existing.text}"
            )
        if self._may_revise(agent, existing):
            return replace(proposal, path=existing.path, version=existing.version + 1)
        id = f"{proposal.id}-{agent.task.lower()}"
        rival = replace(proposal, id=id, path=f"{self._folder}/{id}.md", topic=existing.topic)
        return self._resolve(agent, rival)

    def _may_revise(self, agent: Agent, decision: Decision) -> bool:
        run, _, task = (decision.owner or "").partition("/")
        tasks = self._state.tasks
        if run != self._state.run or task not in tasks:
            return True
        lineage = (task, *(each.id for each in tasks.ancestors(task)))
        return agent.task in lineage or role_of(tasks[agent.task].task).settles_decisions

    def _supersede(self, id: str) -> Decision:
        existing = self._trunk.index.decisions
        if id not in existing:
            raise ToolError(f"There is no decision `{id}`.{did_you_mean(id, existing)}")
        if existing[id].owner is None:
            raise ToolError(f"A person wrote `{id}`, so it stands. Supersede the others with it.")
        return existing[id]

    async def _land(self, agent: Agent, decision: Decision, superseded: list[Decision]) -> None:
        tip, edits = self._trunk.tip, {}
        if decision != self._trunk.index.decisions.get(decision.id):
            edits[decision.path] = File(render_decision(decision).encode())
        for each in superseded:
            if file := tip.file(each.path):
                fields = {"status": "superseded", "superseded-by": decision.id}
                edits[each.path] = File(with_fields(file.content, fields))
        if not self._trunk.index.is_decision(decision.path):
            raise ToolError(
                f"`{decision.id}` is the name of an index or a template. Use another id."
            )
        if name := filter_of(Draft(tip), decision.path):
            raise ToolError(
                f"No decision can be kept: git stores {decision.path} through its `{name}` filter. "
                "Put it in the briefs, and tell the user to set `check.decisions` elsewhere."
            )
        try:
            draft = Draft(tip).changed(edits)
        except ValueError as error:
            raise ToolError(f"{error}.") from None
        id, message = f"decision:{agent.call_id}", f"Decide: {decision.title}"
        change = Change(id, agent.task, draft, message, agent.model, kind="decision")
        if not isinstance(await self._trunk.submit(change), Landed):
            raise ToolError("The user changed that decision just now. Read it, and try again.")

    def _tool_result(self, agent: Agent, decision: Decision) -> ToolResult:
        citation = f"@design({decision.id} v{decision.version})"
        text = f"Recorded in {decision.path}. Code cites it as {citation}."
        if rivals := self._trunk.index.catalog.rivals(decision):
            ids = ", ".join(f"`{each.id}`" for each in rivals)
            text += (
                f" It has the same topic as {ids}. A reconciler will leave one of them standing."
            )
        shown = DecisionsShown(task=agent.task, versions={decision.id: decision.version})
        return ToolResult(text, events=[shown])
