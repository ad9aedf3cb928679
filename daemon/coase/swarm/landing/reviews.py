"""Runs reviews: one new agent for each lens, in parallel. Only a severe finding holds work back."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import anyio
from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.tools import ToolArguments, ToolFunction, ToolResult
from coase.git.snapshot import CommitSnapshot
from coase.journal.ledger import Ledger
from coase.records.events import Noticed, Reviewed
from coase.records.runs import Remark
from coase.records.tasks import Outcome, Task
from coase.spec.sections import Spec
from coase.swarm.agent_runner import AgentRunner
from coase.swarm.prompts.history import actions_of
from coase.swarm.prompts.patches import patch_to_review
from coase.swarm.prompts.rendering import Facts
from coase.swarm.roles.reviewer import REVIEWER
from coase.swarm.roles.role_models import RoleModels
from coase.trunk.draft import Draft

_NEAR_LINES = 3
_SHARED_WORDS = 0.3  # Of two findings at one place, above which they are one finding.


class ReportedFinding(ToolArguments):
    path: str
    line: int = 1
    severity: Literal["severe", "minor"]
    text: Annotated[str, Field(description="What is wrong, and an input or a case that shows it.")]


@dataclass(frozen=True)
class ReviewResult:
    remarks: Sequence[Remark] = ()
    is_last_round: bool = False

    @property
    def severe(self) -> list[Remark]:
        return _severe(self.remarks)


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
        """Run one round. After the first, only a lens that found something severe looks again."""
        lenses = [lens for lens in self._models.lenses if lens != "codebase"]
        if not (lenses and draft.edits):
            return ReviewResult()
        earlier = self._earlier_rounds(task.id, author.call_id)
        facts = {**facts, "draft": draft, "patch": functools.partial(patch_to_review, draft)}
        last = {each.lens: each for reports in earlier for each in reports}
        if earlier and not _severe(_distinct(earlier[-1])) and self._changed(earlier[-1][0], draft):
            last = {}  # It passed, but a message sent it back, and it has been reworked since.
        async with anyio.create_task_group() as group:
            for lens in lenses:
                if lens not in last:
                    shown = {**facts, **self._view_of_change(author, task, lens)}
                    group.start_soon(self._review, author, task, lens, draft, "change", shown)
                elif _severe(last[lens].remarks):
                    shown = {**facts, **self._view_of_fix(last[lens], draft)}
                    group.start_soon(self._review, author, task, lens, draft, "fix", shown)
        remarks = _distinct(self._reports(author.call_id))
        return ReviewResult(remarks, is_last_round=len(earlier) + 1 >= self._rounds)

    async def of_subtree(
        self, planner: Agent, task: Task, paths: Sequence[str], base: CommitSnapshot
    ) -> Sequence[Remark]:
        """Review the code that a planner's tasks wrote, once in each of its attempts.

        Return the findings if any is severe. Otherwise the user is told of them.
        """
        if "codebase" not in self._models.lenses or not paths or self._has_one_review(task):
            return ()
        if self._earlier_rounds(task.id, planner.call_id):
            return ()
        draft = planner.draft
        files = {path: file for path in paths if (file := draft.file(path))}
        shown = {"files": files, "base": base, "tip": draft.base, "known": self._minor_so_far(task)}
        await self._review(planner, task, "codebase", draft, "code", shown)
        if _severe(remarks := _distinct(self._reports(planner.call_id))):
            return remarks
        self._ledger.notify_once(*(f"Open review finding: {each}" for each in remarks))
        return ()

    def _minor_so_far(self, planner: Task) -> list[Remark]:
        """What earlier reviews of this planner's code found, and the user has been told of."""
        reports = (each for each in self._ledger.state.reviews if each.task == planner.id)
        told = (each.remarks for each in reports if not _severe(each.remarks))
        return [remark for remarks in told for remark in remarks]

    def _has_one_review(self, planner: Task) -> bool:
        """Whether one task did all the work, so that its own reviewers have seen it together."""
        state = self._ledger.state
        authors = [each for each in state.tasks.descendants(planner.id) if state.work_of(each.id)]
        return len(authors) == 1 and len(self._models.lenses) > 1

    def _view_of_change(self, author: Agent, task: Task, lens: str) -> Facts:
        if lens == "transcript":
            return {"history": actions_of(author.transcript)}
        sections = self._ledger.state.tasks[task.id].receipts[-1].context.sections
        spec = sections and functools.partial(self._spec.brief, sections)
        return {"history": None, "spec": spec, "sections": sections}

    def _view_of_fix(self, report: Reviewed, draft: Draft) -> Facts:
        reviewed, changed = self._reviewed(report), self._changed(report, draft)
        return {"remarks": report.remarks, "reviewed": reviewed, "changed": changed}

    def _reviewed(self, report: Reviewed) -> Draft:
        agent = f"{report.review}/{report.lens}"
        return self._runner.agent(agent, report.task, REVIEWER, lens="").draft

    def _changed(self, report: Reviewed, draft: Draft) -> list[str]:
        """The author's files that differ from those that were reviewed."""
        reviewed = self._reviewed(report)
        paths = sorted({*reviewed.edits, *draft.edits})
        return [path for path in paths if reviewed.file(path) != draft.file(path)]

    async def _review(
        self, author: Agent, task: Task, lens: str, draft: Draft, subject: str, shown: Facts
    ) -> None:
        review, attempt = author.call_id, len(self._ledger.state.tasks[task.id].receipts)

        async def report(agent: Agent, findings: list[ReportedFinding]) -> ToolResult:
            """End the review with your findings, or with an empty list if the work is sound."""
            remarks = tuple(Remark(**dict(each)) for each in findings)
            event = Reviewed(
                review=review, task=task.id, attempt=attempt, lens=lens, remarks=remarks
            )
            return ToolResult("Reported.", Outcome(state="landed"), [event])

        reviewer = self._reviewer(review, task.id, lens, report)
        facts = {"task": task, "corrections": self._ledger.state.corrections_for(task.id), **shown}
        outcome = await self._runner.consult(reviewer, f"review_{subject}", facts, draft)
        if outcome.state != "landed":
            notice = f"The {lens} review of `{task.id}` gave no report. {outcome.blocker}"
            self._ledger.record(Noticed(text=notice))

    def _reviewer(self, review: str, task: str, lens: str, report: ToolFunction) -> Agent:
        id, prompt = f"{review}/{lens}", self._models.lenses[lens]
        model = self._models.reviewer_for(lens)
        return self._runner.agent(id, task, REVIEWER, report, model=model, lens=prompt)

    def _reports(self, review: str) -> list[Reviewed]:
        return [each for each in self._ledger.state.reviews if each.review == review]

    def _earlier_rounds(self, task: str, current: str) -> list[list[Reviewed]]:
        state = self._ledger.state
        attempt, reports = len(state.tasks[task].receipts), state.current_reviews(task)
        rounds = {each.review: None for each in reports if each.attempt == attempt}
        return [self._reports(review) for review in rounds if review != current]


def _severe(remarks: Sequence[Remark]) -> list[Remark]:
    return [each for each in remarks if each.severity == "severe"]


def _distinct(reports: Sequence[Reviewed]) -> list[Remark]:
    """The findings, severe ones first, without those that another lens made too."""
    found = [(report.lens, each) for report in reports for each in report.remarks]
    kept: list[tuple[str, Remark]] = []
    for lens, remark in sorted(found, key=lambda each: each[1].severity != "severe"):
        if not any(by != lens and _are_alike(remark, other) for by, other in kept):
            kept.append((lens, remark))
    return [remark for _, remark in kept]


def _are_alike(first: Remark, second: Remark) -> bool:
    ours, theirs = (set(re.findall(r"\w+", each.text.lower())) for each in (first, second))
    is_near = first.path == second.path and abs(first.line - second.line) <= _NEAR_LINES
    return is_near and len(ours & theirs) >= _SHARED_WORDS * len(ours | theirs)
