"""How a planner ends its work."""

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


class PlannerFinish:
    def __init__(
        self,
        ledger: Ledger,
        trunk: Trunk,
        spec: Spec,
        delegation: Delegation,
        completion: CompletionChecker,
        reviews: Reviews,
    ) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._trunk = trunk
        self._spec = spec
        self._delegation = delegation
        self._completion = completion
        self._reviews = reviews

    async def finish(
        self,
        agent: Agent,
        summary: Annotated[str, Field(description="What was built, and what was not.")],
        set_aside: SetAside = None,
    ) -> str | ToolResult:
        """End your work, once your tasks have. If something is still missing you are told what."""
        self._set_aside(set_aside or {})
        while await self._await_tasks(agent):
            tip = self._trunk.tip.commit
            answer = await self._conclude(agent, summary)
            if isinstance(answer, str) or not self._was_overtaken(agent, tip):
                return answer
        report = self._delegation.report(agent.task)
        return ToolResult(
            f"Not finished, since there is news.\n\n{report.text}", events=report.events
        )

    async def _conclude(self, agent: Agent, summary: str) -> str | ToolResult:
        task = self._state.tasks[agent.task].task
        proof = await self._prove(agent.task, task.check)
        if isinstance(proof, str):
            return f"{proof}\n\nDelegate what is missing, then call `finish` again."
        below = self._state.tasks.descendants(task.id)
        paths = {path for each in below if each.on_trunk for path in each.receipts[-1].changed}
        base = self._trunk.snapshot(self._state.base)
        if remarks := await self._reviews.of_subtree(agent, task, sorted(paths), base):
            return render("codebase_findings", remarks=remarks)
        return ToolResult(
            "Your work is done.", success(agent.task, summary, self._trunk.tip.commit, proof)
        )

    def _was_overtaken(self, planner: Agent, tip: str) -> bool:
        """A check and a review take a while, in which the user may write, steer or commit."""
        task, delegation = planner.task, self._delegation
        moved = task == ROOT and self._trunk.tip.commit != tip
        return bool(
            moved
            or planner.unread_mail
            or delegation.is_busy(task)
            or delegation.has_bad_news(task)
        )

    def _set_aside(self, reasons: dict[str, str]) -> None:
        try:
            sections = {
                id: why for name, why in reasons.items() for id in self._spec.resolve([name])
            }
        except ValueError as error:
            raise ToolError(str(error)) from None
        if sections:
            self._ledger.record(e.SectionsSetAside(reasons=sections))

    async def _await_tasks(self, planner: Agent) -> bool:
        """False if the planner has to hear something first."""
        while True:
            await self._delegation.until_needed(planner)
            if planner.unread_mail or self._delegation.has_bad_news(planner.task):
                return False
            if planner.task != ROOT or await self._completion.settle():
                return True

    async def _prove(self, task: str, check: str | None) -> Evidence | str | None:
        if task == ROOT:
            proof: Evidence | str | None = await self._completion.of_run()
        else:
            proof = await self._completion.of_check(check) if check else None
        if uncovered := self._uncovered(task):
            missing = render("uncovered", sections=[self._spec.sections[id] for id in uncovered])
            return f"{proof}\n\n{missing}" if isinstance(proof, str) else missing
        return proof

    def _uncovered(self, planner: str) -> list[str]:
        wanted = self._to_cover(planner)
        if sum(self._spec.sections[id].has_content for id in wanted) < 2:
            return []
        tasks = self._state.tasks
        # A planner that finished past a failed task has not built all that it was given.
        covered = [
            id
            for each in tasks.descendants(planner)
            if all(part.on_trunk or part.dismissal for part in (each, *tasks.descendants(each.id)))
            for id in each.task.covers
        ]
        return self._spec.uncovered(wanted, covered, self._state.set_aside)

    def _to_cover(self, planner: str) -> set[str]:
        tasks, asked = (
            self._state.tasks,
            set(self._state.start.sections_to_build(self._spec.wanted)),
        )
        if planner == ROOT:
            return asked
        children = [tasks[id].task for id in tasks[planner].children]
        if not all(each.covers or each.trigger for each in children):  # One has all its planner's.
            return set()
        return asked.intersection(self._spec.expand(tasks[planner].task.covers))


def success(task: str, summary: str, commit: str, proof: Evidence | None) -> Outcome:
    """The root's proof is the run's. Any other planner's is confirmed by the verifier."""
    return Outcome(
        state="verified" if task == ROOT else "landed",
        result=commit,
        summary=summary,
        verifier=proof,
        stop_reason="goal_met",
        next_step=NextStep(kind="apply") if task == ROOT else None,
    )
