"""An author's `finish`: the one way for an agent's code onto the trunk."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.tools import ToolResult
from coase.design.decisions import Decision
from coase.journal.ledger import Ledger
from coase.records.next_steps import NextStep
from coase.records.runs import DAEMON
from coase.records.tasks import Outcome, Task
from coase.swarm.landing.arbitration import Arbitration, Rejected, Unmerged
from coase.swarm.landing.draft_checker import DraftChecker
from coase.swarm.landing.reviews import Reviews, Statement
from coase.swarm.landing.tampering import weakened_tests
from coase.swarm.prompts.rendering import render
from coase.swarm.slots import WorkerSlots
from coase.swarm.verifying.breakages import Breakages, added_markers
from coase.swarm.verifying.checks import failure_report, failures
from coase.trunk.change import Change, Constraints
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Conflict, Landed, Rebased, Refused
from coase.trunk.trunk import Trunk

Summary = Annotated[
    str,
    Field(
        description="What you changed and why, in a few sentences: it becomes the commit message, "
        "and tells those who build on your work what they need to know."
    ),
]
OutsideScope = Annotated[str | None, Field(description="Why you changed files outside your scope.")]
Uncited = Annotated[str | None, Field(description="Why a binding decision is cited nowhere.")]


@dataclass(frozen=True)
class SentBack:
    """The draft goes back to its author."""

    reason: str


_UNREAD = SentBack("Not landed yet. Read the message below, then call `finish` again.")


@dataclass
class _Bid:
    """One try at landing, and what has been learnt in it."""

    agent: Agent
    task: Task
    statement: Statement
    change: Change
    moved: Draft | None = None  # The author's draft on a newer base, before it was formatted.
    notes: tuple[str, ...] = ()

    @property
    def draft(self) -> Draft:
        return self.change.draft

    @draft.setter
    def draft(self, draft: Draft) -> None:
        self.change = replace(self.change, draft=draft)

    def outcome(self, **fields: object) -> Outcome:
        return Outcome.model_validate(vars(self.statement) | {"notes": self.notes} | fields)


class Lander:
    def __init__(
        self,
        ledger: Ledger,
        trunk: Trunk,
        slots: WorkerSlots,
        vetting: DraftChecker,
        reviews: Reviews,
        arbitration: Arbitration,
        breakages: Breakages,
    ) -> None:
        self._state = ledger.state
        self._trunk = trunk
        self._slots = slots
        self._vetting = vetting
        self._reviews = reviews
        self._arbitration = arbitration
        self._breakages = breakages

    async def finish(
        self,
        agent: Agent,
        summary: Summary,
        outside_scope: OutsideScope = None,
        uncited: Uncited = None,
    ) -> str | ToolResult:
        """Hand in your work. It is merged with what others have landed, checked and reviewed.

        If it is refused you are told why; mend that and call `finish` again.
        """
        task = self._state.tasks[agent.task].task
        match await self.land(agent, task, Statement(summary, outside_scope, uncited)):
            case SentBack(reason):
                return reason
            case Outcome() as outcome:
                return ToolResult(outcome.blocker or "Your work has landed.", outcome)

    async def land(
        self, agent: Agent, task: Task, statement: Statement, *, approved: bool = False
    ) -> Outcome | SentBack:
        """A call that is repeated after a crash finds what it had done, and goes on from there."""
        bid = _Bid(agent, task, statement, self._change(agent, task, statement))
        bid.notes = tuple(weakened_tests(agent.draft))
        if bid.change.id in self._state.conflicts:
            result = await self._arbitrate(bid, None)
        elif bid.change.id in self._state.landings:
            result = await self._submit(bid)
        else:
            obstacle = await self._vet(bid) or (None if approved else await self._review(bid))
            result = obstacle or await self._submit(bid)
        return self._hand_back(bid, result) if isinstance(result, SentBack) else result

    def _change(self, agent: Agent, task: Task, statement: Statement) -> Change:
        receipt = self._state.tasks[task.id].receipts[-1]
        terms = Constraints(
            scope=task.scope,
            outside_scope=statement.outside_scope,
            shown=receipt.context.decisions,
            binding=[each.id for each in self._binding(task)],
            uncited=statement.uncited,
            holder=task.id,
        )
        message = f"{task.title}\n\n{statement.summary}"
        return Change(
            f"work:{agent.call_id}", task.id, agent.draft, message, agent.model, terms, kind="work"
        )

    def _binding(self, task: Task) -> list[Decision]:
        return list(filter(None, map(self._trunk.index.catalog.current, task.decisions)))

    async def _vet(self, bid: _Bid) -> SentBack | None:
        """A draft that conflicts is vetted on its own base, so the arbiter gets two sound sides."""
        owner = bid.agent.id
        await self._wait_out_holds(bid)
        if bid.agent.unread_mail:
            return _UNREAD
        if isinstance(moved := await self._vetting.advance(bid.draft, owner), Rebased):
            bid.draft = bid.moved = moved.draft
            bid.change = replace(bid.change, merged=moved.merge)
        bid.draft = await self._vetting.format(bid.draft, owner)
        if reasons := await self._trunk.inspect(bid.change):
            return SentBack(render("gate_refused", reasons=reasons))
        if not (command := bid.task.check or self._state.verify):
            return SentBack("The run has no check yet. Set one with `configure`.")
        checked = await self._vetting.check(
            bid.draft, command, owner, must_pass=bool(bid.task.check)
        )
        bid.draft = checked.draft
        if added_markers(bid.change):
            return None
        if checked.objection:
            return SentBack(checked.objection)
        if bid.task.check and (failing := failures(checked.ran)) and self._unaware(bid.agent):
            # A breakage excuses the failure, but its author may be able to adapt at once.
            report = failure_report(command, checked.ran, failing, self._state.open_breakages)
            return SentBack(f"{report}\n\nAdapt if you can. If it is not yours to, `finish` again.")
        return None

    def _unaware(self, agent: Agent) -> bool:
        """Whether there is an open breakage whose comment the agent has not been shown."""
        seen = agent.context_text()
        return any(f"@breaking({each.id})" not in seen for each in self._state.open_breakages)

    async def _wait_out_holds(self, bid: _Bid) -> None:
        holds, paths = self._trunk.holds, bid.draft.edits
        if hold := holds.blocking(paths, bid.task.id):
            blocker = f"`{hold.holder}` holds {', '.join(hold.paths)}: {hold.reason}."
            async with self._slots.blocked(bid.agent.task, blocker):
                await holds.wait(paths, bid.task.id)

    async def _review(self, bid: _Bid) -> Outcome | SentBack | None:
        verdict = await self._reviews.of_change(
            bid.agent, bid.task, bid.draft, bid.statement, bid.notes, self._binding(bid.task)
        )
        if verdict.remarks and not verdict.final:
            return SentBack(render("findings", remarks=verdict.remarks))
        bid.notes += tuple(f"Open review finding: {each}" for each in verdict.remarks)
        if not verdict.severe:
            return None
        id = bid.task.id
        return bid.outcome(
            state="needs_review",
            failure_class="review",
            stop_reason="error_threshold",
            blocker=f"A severe review finding is still open: {verdict.severe[0]}",
            next_step=NextStep(kind="approve", subject=id),
        )

    async def _submit(self, bid: _Bid) -> Outcome | SentBack:
        if bid.change.id not in self._state.landings:
            await self._wait_out_holds(bid)
            # Coase's own notices are not worth a second check and review.
            if any(each.sender != DAEMON for each in bid.agent.unread_mail):
                return _UNREAD
            self._breakages.declare(bid.change)
        match await self._trunk.submit(bid.change):
            case Landed() as landed:
                return _landed(bid, landed)
            case Refused(reasons):
                return SentBack(render("gate_refused", reasons=reasons))
            case Conflict():
                pass
        match await self._vetting.advance(bid.draft, bid.agent.id):
            case Rebased(draft):  # Only lock files clashed.
                bid.draft = draft
                return await self._submit(bid)
            case Conflict() as conflict:
                return await self._arbitrate(bid, conflict)

    async def _arbitrate(self, bid: _Bid, conflict: Conflict | None) -> Outcome | SentBack:
        def has_landed() -> bool:
            return bid.change.id in self._state.landings

        blocker = "An arbiter is merging its change."
        async with self._slots.blocked(bid.agent.task, blocker, is_done=has_landed):
            result = await self._arbitration.resolve(
                bid.agent.call_id, bid.change, bid.statement.summary, conflict
            )
        match result:
            case Landed(commit, parent):
                before, after = map(self._trunk.snapshot, (parent, commit))
                weakened = weakened_tests(Draft(before, after.edits_since(before)))
                bid.notes += tuple(each for each in weakened if each not in bid.notes)
                return _landed(bid, result)
            case Rejected(reason):
                moved = await self._vetting.advance(bid.draft, bid.agent.id)
                bid.draft = bid.moved = moved.draft if isinstance(moved, Rebased) else moved.partial
                return SentBack(render("rejected", reason=reason))
            case Unmerged(reason):
                return bid.outcome(
                    state="failed",
                    failure_class="conflict",
                    stop_reason="error_threshold",
                    blocker=f"It conflicts with earlier work, and the arbiter failed: {reason}",
                    next_step=NextStep(kind="retry_on_tip", subject=bid.task.id),
                )

    def _hand_back(self, bid: _Bid, refusal: SentBack) -> SentBack:
        changed = bid.agent.replace_draft(bid.moved) if bid.moved else []
        formatted = bid.draft.differing_paths(bid.agent.draft)
        bid.agent.draft = bid.draft
        news = render("moved", changed=changed, formatted=formatted, lost=None)
        return SentBack(f"{refusal.reason}\n\n{news}".strip())


def _landed(bid: _Bid, landed: Landed) -> Outcome:
    return bid.outcome(
        state="landed",
        stop_reason="goal_met",
        result=landed.commit,
        changed=tuple(landed.changed),
        next_step=NextStep(kind="await_verification"),
    )
