"""Tools that most roles have: read the spec or a transcript, ask another agent, and give up."""

import itertools
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated

import anyio
from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.reading import compile_pattern, first_matches, matching_lines
from coase.agents.tools import ToolError, ToolResult
from coase.journal.ledger import Ledger
from coase.records.errors import did_you_mean
from coase.records.next_steps import NextStep
from coase.records.tasks import Outcome, failed_outcome
from coase.records.text import count
from coase.spec.sections import Spec
from coase.swarm.agent_runner import AgentRunner
from coase.swarm.prompts.images import with_images
from coase.swarm.roles.explorer import EXPLORER
from coase.swarm.roles.friend import FRIEND

_SPEC_CHARACTERS = 24_000
_MAX_MATCHES = 60
_FOUND_CHARACTERS = 14_000


@dataclass(eq=False)
class CommonTools:
    _ledger: Ledger
    _spec: Spec
    _runner: AgentRunner
    _friends: Mapping[str, str]  # Models by kind of question.

    async def spec(
        self,
        agent: Agent,
        section: Annotated[str | None, Field(description="Its id, or a document's path.")] = None,
        pattern: Annotated[str | None, Field(description="A regular expression.")] = None,
        page: Annotated[int, Field(ge=1, description="Of a long section, from 1.")] = 1,
    ) -> str | ToolResult:
        """Read or search the spec and its references, as plain text. No argument: its outline."""
        try:
            ids = self._spec.resolve([section]) if section else None
        except ValueError as error:
            raise ToolError(str(error)) from None
        if pattern:
            return self._search(agent, pattern, self._spec.expand(ids or self._spec.sections))
        limit = min(_SPEC_CHARACTERS, agent.result_limit)
        if not (section and ids):
            return self._spec.outline(limit)
        text = self._spec.read(section)
        if len(text) <= limit:
            return with_images(self._spec, self._spec.expand(ids), text, agent)
        return with_images(
            self._spec, ids[:1] if page == 1 else [], self._page(ids, page, limit), agent
        )

    def _page(self, ids: list[str], page: int, limit: int) -> str:
        """A page of the first section's own text. The last page outlines the others."""
        text = self._spec.brief(ids[:1], sys.maxsize)
        # Each page ends with a line, unless one line fills it.
        pages: list[str] = re.findall(rf"(?s).{{1,{limit // 2}}}(?:\n|\Z)|.{{{limit // 2}}}", text)
        if page > len(pages):
            raise ToolError(f"`{ids[0]}` has {count(len(pages), 'page')}.")
        if page < len(pages):
            return f"{pages[page - 1]}\n[{len(pages)} pages in all. Read on with page={page + 1}.]"
        if len(self._spec.expand(ids)) == 1:
            return pages[-1]
        return f"{pages[-1]}\n\nRead the rest in parts:\n{self._spec.outline(limit // 3, ids)}"

    def _search(self, agent: Agent, pattern: str, ids: list[str]) -> str:
        compiled, sections = compile_pattern(pattern), self._spec.sections

        def matches(width: int) -> list[str]:
            lines = (
                f"[{id}] {line}"
                for id in ids
                for _, line in matching_lines(compiled, sections[id].text, width)
            )
            return list(itertools.islice(lines, _MAX_MATCHES + 1))

        # A line of a spec is often a paragraph, and a part of one may not have the whole rule.
        found = matches(_FOUND_CHARACTERS)
        if sum(map(len, found)) > _FOUND_CHARACTERS:
            found = matches(_FOUND_CHARACTERS // len(found))
        nothing = f"Nothing in the spec matches `{pattern}`."
        return first_matches(found, _MAX_MATCHES, agent) or nothing

    async def transcript(self, agent: Agent, task: str) -> str:
        """Read what the agent of another task saw and did, when its summary is not enough."""
        tasks = self._ledger.state.tasks
        if task not in tasks:
            raise ToolError(f"There is no task `{task}`.{did_you_mean(task, tasks)}")
        return self._ledger.transcript(task).as_text() or f"`{task}` has not started."

    async def explore(self, agent: Agent, question: str) -> str:
        """Have a reader search the files and answer a question, keeping your own context clean.

        It sees nothing of your history, so the question must stand alone. Several in one reply
        are answered side by side.
        """
        # Explorers change nothing, so the following calls start now and find their answers ready.
        async with anyio.create_task_group() as group:
            for ahead, each in enumerate([question, *_next_questions(agent)]):
                group.start_soon(self._explore, agent, agent.call_id_after(ahead), each)
        return await self._explore(agent, agent.call_id, question)

    async def _explore(self, agent: Agent, call: str, question: str) -> str:
        explorer = self._runner.agent(f"{call}/explorer", agent.task, EXPLORER)
        facts = {"question": question, "paths": sorted(agent.draft.paths())}
        return _answer(await self._runner.consult(explorer, "exploration", facts, agent.draft))

    async def ask(
        self,
        agent: Agent,
        question: str,
        kind: Annotated[
            str | None, Field(description="One of the kinds that you were told of, if any.")
        ] = None,
    ) -> str:
        """Ask a stronger model, which sees all that you have seen. For when you are stuck."""
        model = self._friends.get((kind or "").lower())
        friend = self._runner.agent(f"{agent.call_id}/friend", agent.task, FRIEND, model=model)
        facts = {"question": question, "history": agent.transcript}
        return _answer(await self._runner.consult(friend, "question", facts, agent.draft))

    async def give_up(self, agent: Agent, reason: str) -> ToolResult:
        """Stop, when the task cannot be done as it stands. Say what is in the way, what you
        tried, and what would have to change.
        """
        step = NextStep(kind="unblock", subject=agent.task)
        outcome = failed_outcome("stuck", reason, step, "gave_up")
        return ToolResult("Your attempt has ended. Your work is kept.", outcome)


def _next_questions(agent: Agent) -> Iterator[str]:
    """Yield the questions of the `explore` calls that directly follow the current call."""
    transcript = agent.transcript
    for call in transcript.pending[1 : -1 if transcript.cut else None]:
        if call["function"]["name"] != "explore":
            return
        try:
            yield agent.role.tools["explore"].parse(call["function"]["arguments"])["question"]
        except ToolError:
            return


def _answer(outcome: Outcome) -> str:
    return outcome.summary or f"No answer came. {outcome.blocker}"
