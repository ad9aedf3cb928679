"""A planner's `finish` tool: waits for its tasks, then checks, and reviews what they built."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.tools import ToolError, ToolResult
from coase.journal.ledger import Ledger
from coase.records import events as e
from coase.records.next_steps import NextStep
from coase.records.tasks import ROOT, Evidence, Outcome
from coase.spec.sections import Spec
from coase.swarm.landing.reviews import Reviews
from coase.swarm.planning.completion import CompletionChecker
from coase.swarm.planning.delegation import Delegation
from coase.swarm.prompts.rendering import render
from coase.trunk.trunk import Trunk

SetAside = Annotated[
    dict[str, str] | None,
    Field(description="For each spec section that needs no task, the reason."),
]


@dataclass(eq=False)
class PlannerFinish:
    _ledger: Ledger
    _trunk: Trunk
    _spec: Spec
    _delegation: Delegation
    _completion: CompletionChecker
    _reviews: Reviews

    async def finish(
        self,
        agent: Agent,
        summary: Annotated[str, Field(description="What was built, and what was not.")],
        set_aside: SetAside = None,
    ) -> str | ToolResult:
        """End your work, once your tasks have. If something is still missing you are told what."""
        self._set_aside(set_aside or {})
        while await self._wait_for_tasks(agent):
            tip = self._trunk.tip.commit
            answer = await self._conclude(agent, summary)
            if isinstance(answer, str) or not self._is_outdated(agent, tip):
                return answer
        report = self._delegation.report(agent.task)
        return replace(report, text=f"Not finished, since there is news.\n\n{report.text}")

    async def _conclude(self, agent: Agent, summary: str) -> str | ToolResult:
        task = self._ledger.state.tasks[agent.task].task
        proof = await self._verify(agent.task, task.check)
        if isinstance(proof, str):
            return f"{proof}\n\nDelegate what is missing, then call `finish` again."
        below = self._ledger.state.tasks.descendants(task.id)
        paths = {path for each in below if each.on_trunk for path in each.receipts[-1].changed}
        base = self._trunk.snapshot(self._ledger.state.base)
        if remarks := await self._reviews.of_subtree(agent, task, sorted(paths), base):
            return render("codebase_findings", remarks=remarks)
        outcome = success(agent.task, summary, self._trunk.tip.commit, proof)
        return ToolResult("Your work is done.", outcome)

    def _is_outdated(self, planner: Agent, tip: str) -> bool:
        """Return whether the user wrote, steered or committed during the check and review."""
        moved = planner.task == ROOT and self._trunk.tip.commit != tip
        reopened = self._ledger.state.tasks.has_unfinished_below(planner.task)
        return moved or reopened or self._delegation.has_news(planner)

    def _set_aside(self, reasons: dict[str, str]) -> None:
        try:
            sections = {
                id: why for name, why in reasons.items() for id in self._spec.resolve([name])
            }
        except ValueError as error:
            raise ToolError(str(error)) from None
        if sections:
            self._ledger.record(e.SectionsSetAside(reasons=sections))

    async def _wait_for_tasks(self, planner: Agent) -> bool:
        """Wait for the tasks to end. Return false if a message or a failure comes first."""
        while True:
            await self._delegation.wait_until_needed(planner)
            if self._delegation.has_news(planner):
                return False
            if planner.task != ROOT or await self._completion.catch_up():
                return True

    async def _verify(self, task: str, check: str | None) -> Evidence | str | None:
        if task == ROOT:
            proof: Evidence | str | None = await self._completion.verify_run()
        else:
            proof = await self._completion.run_check(check) if check else None
        if uncovered := self._uncovered_sections(task):
            missing = render("uncovered", sections=[self._spec.sections[id] for id in uncovered])
            return f"{proof}\n\n{missing}" if isinstance(proof, str) else missing
        return proof

    def _uncovered_sections(self, planner: str) -> list[str]:
        wanted = self._sections_to_cover(planner)
        if sum(self._spec.sections[id].has_content for id in wanted) < 2:
            return []
        tasks = self._ledger.state.tasks
        # A planner that finished past a failed task has not built all that it was given.
        covered = [
            id
            for each in tasks.descendants(planner)
            if all(part.on_trunk or part.dismissal for part in (each, *tasks.descendants(each.id)))
            for id in each.task.covers
        ]
        return self._spec.uncovered(wanted, covered, self._ledger.state.set_aside)

    def _sections_to_cover(self, planner: str) -> set[str]:
        tasks = self._ledger.state.tasks
        asked = set(self._ledger.state.start.sections_to_build(self._spec.wanted))
        if planner == ROOT:
            return asked
        children = [tasks[id].task for id in tasks[planner].children]
        # A child that names no sections inherits all of its planner's.
        if not all(each.covers or each.trigger for each in children):
            return set()
        return asked.intersection(self._spec.expand(tasks[planner].task.covers))


def success(task: str, summary: str, commit: str, proof: Evidence | None) -> Outcome:
    """Return a successful outcome. The root is verified at once; others wait for the verifier."""
    return Outcome(
        state="verified" if task == ROOT else "landed",
        result=commit,
        summary=summary,
        verifier=proof,
        stop_reason="goal_met",
        next_step=NextStep(kind="apply") if task == ROOT else None,
    )
