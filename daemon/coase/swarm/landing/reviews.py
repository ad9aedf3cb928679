"""Runs reviews: one new agent for each lens, in parallel."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import anyio
from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.tools import ToolArguments, ToolResult
from coase.git.snapshot import CommitSnapshot
from coase.journal.ledger import Ledger
from coase.records.events import Noticed, Reviewed
from coase.records.runs import Remark
from coase.records.tasks import Outcome, Task
from coase.spec.sections import Spec
from coase.swarm.agent_runner import AgentRunner
from coase.swarm.prompts.rendering import Facts
from coase.swarm.roles.reviewer import REVIEWER
from coase.swarm.roles.role_models import RoleModels
from coase.trunk.draft import Draft


class ReportedFinding(ToolArguments):
    path: str
    line: int = 1
    severity: Literal["severe", "minor"]
    text: Annotated[str, Field(description="What is wrong, and an input or a case that shows it.")]


@dataclass(frozen=True)
class ReviewResult:
    remarks: Sequence[Remark] = ()
    final: bool = True  # The author gets no chance to answer these.

    @property
    def severe(self) -> list[Remark]:
        return [each for each in self.remarks if each.severity == "severe"]


@dataclass(eq=False)
class Reviews:
    _ledger: Ledger
    _spec: Spec
    _runner: AgentRunner
    _models: RoleModels
    _rounds: int

    async def of_change(
        self, author: Agent, task: Task, draft: Draft, facts: Facts
    ) -> ReviewResult:
        """Run one round. Minor findings go to the author once, severe ones until the last round."""
        lenses = [lens for lens in self._models.lenses if lens != "codebase"]
        earlier = self._earlier_rounds(task.id, author.call_id)
        if not lenses or not draft.edits or (earlier and not ReviewResult(earlier[-1]).severe):
            return ReviewResult()
        sections = self._ledger.state.tasks[task.id].receipts[-1].context.sections
        spec = functools.partial(self._spec.brief, sections)
        facts = {**facts, "spec": spec, "draft": draft, "earlier": earlier}
        async with anyio.create_task_group() as group:
            for lens in lenses:
                shown = {**facts, "history": author.transcript if lens == "transcript" else None}
                group.start_soon(self._review, author, task, lens, draft, "review_change", shown)
        result = ReviewResult(self._remarks(author.call_id))
        last = len(earlier) + 1 >= self._rounds
        return ReviewResult(result.remarks, final=last or bool(earlier and not result.severe))

    async def of_subtree(
        self, planner: Agent, task: Task, paths: Sequence[str], base: CommitSnapshot
    ) -> Sequence[Remark]:
        """Review the code that a planner's tasks wrote, once in each of its attempts."""
        has_lens = "codebase" in self._models.lenses
        if not (has_lens and paths) or self._earlier_rounds(task.id, planner.call_id):
            return ()
        draft = planner.draft
        files = {path: file for path in paths if (file := draft.file(path))}
        shown = {"files": files, "base": base, "tip": draft.base}
        await self._review(planner, task, "codebase", draft, "review_code", shown)
        return self._remarks(planner.call_id)

    async def _review(
        self, author: Agent, task: Task, lens: str, draft: Draft, template: str, shown: Facts
    ) -> None:
        review, attempt = author.call_id, len(self._ledger.state.tasks[task.id].receipts)

        async def report(agent: Agent, findings: list[ReportedFinding]) -> ToolResult:
            """End the review with your findings, or with an empty list if the work is sound."""
            remarks = tuple(Remark(**dict(each)) for each in findings)
            event = Reviewed(
                review=review, task=task.id, attempt=attempt, lens=lens, remarks=remarks
            )
            return ToolResult("Reported.", Outcome(state="landed"), [event])

        id, prompt = f"{review}/{lens}", self._models.lenses[lens]
        model = self._models.reviewer_for(lens)
        reviewer = self._runner.agent(id, task.id, REVIEWER, report, model=model, lens=prompt)
        outcome = await self._runner.consult(reviewer, template, {"task": task, **shown}, draft)
        if outcome.state != "landed":
            notice = f"The {lens} review of `{task.id}` gave no report. {outcome.blocker}"
            self._ledger.record(Noticed(text=notice))

    def _remarks(self, review: str) -> list[Remark]:
        reports = (each for each in self._ledger.state.reviews if each.review == review)
        return [remark for report in reports for remark in report.remarks]

    def _earlier_rounds(self, task: str, current: str) -> list[list[Remark]]:
        state = self._ledger.state
        attempt, reports = len(state.tasks[task].receipts), state.reviews_since_landing(task)
        rounds = {each.review: None for each in reports if each.attempt == attempt}
        return [self._remarks(review) for review in rounds if review != current]
