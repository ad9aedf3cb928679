"""Starts examiners beside the authors, and keeps them told of decisions and of the money left."""

from dataclasses import dataclass

import anyio

from coase.agents.agent import Agent
from coase.agents.gateway import ModelGateway
from coase.design.decisions import Decision
from coase.journal.exam import ExaminerProgress
from coase.journal.ledger import Ledger
from coase.models.errors import ShareSpentError
from coase.records import exam as x
from coase.records.events import Messaged
from coase.records.runs import DAEMON
from coase.records.tasks import ROOT
from coase.spec.sections import Spec
from coase.swarm.agent_runner import AgentRunner
from coase.swarm.coordination.messaging import Text
from coase.swarm.exam.assignments import SHARE_CHARACTERS, due_assignments
from coase.swarm.exam.briefing import ExamBriefing
from coase.swarm.exam.setup import add_covered_reference
from coase.swarm.internal_errors import ends_the_run, log_internal_error
from coase.swarm.prompts.rendering import render
from coase.swarm.roles.examiner import EXAMINER
from coase.swarm.roles.registry import role_of
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk

_AT_ONCE = 4  # If money runs out, some sections then have a whole exam, rather than all half.
_WARNING_SHARE = 0.6
_RAISE_THE_SHARE = "`exam.share` and `budget.usd` set that limit."
_POLL_SECONDS = 1  # Spending wakes no waiter.


@dataclass(eq=False)
class Examiners:
    _ledger: Ledger
    _trunk: Trunk
    _spec: Spec
    _runner: AgentRunner
    _gateway: ModelGateway
    _briefing: ExamBriefing
    _model: str

    def __post_init__(self) -> None:
        self._state = self._ledger.state
        self._exam = self._state.exam
        self._running: dict[str, anyio.CancelScope] = {}
        self._root_is_waiting = False

    async def serve(self) -> None:
        async with anyio.create_task_group() as group:
            while self._exam.is_on:
                revision = self._ledger.revision
                if self._authors_are_at_work():
                    self._assign()
                for examiner in self._exam.unfinished()[:_AT_ONCE]:
                    if examiner.id in self._running:
                        self._supervise(examiner)
                    else:
                        self._running[examiner.id] = scope = anyio.CancelScope()
                        group.start_soon(self._run, examiner, scope)
                with anyio.move_on_after(_POLL_SECONDS):
                    await self._ledger.changed_since(revision)

    async def wait(self) -> bool:
        """Wait until every examiner has ended. Return false if the root is needed first."""
        if not self._exam.is_on:  # It was turned off on resuming, so no examiner is running.
            return False
        self._assign()
        if not self._exam.unfinished():
            return True
        tasks, mail = self._state.tasks, self._state.mail[ROOT]
        has_agent = not role_of(tasks[ROOT].task).coordinator
        read = self._ledger.transcript(ROOT).mail_read if has_agent else len(mail)
        while len(mail) == read and not tasks.has_unfinished_below(ROOT):
            if not self._exam.unfinished():
                return True
            self._root_is_waiting = True
            try:
                await self._ledger.next_change()
            finally:
                self._root_is_waiting = False
        return False

    async def request_decision(self, agent: Agent, question: Text) -> str:
        """Have the root decide an interface that your tests need and that nothing names, such as a
        module's path, a signature or a command line. Ask for all of them at once. Say nothing of
        your tests.
        """
        examiner = self._exam.examiners[agent.id]
        if role_of(self._state.tasks[ROOT].task).coordinator:
            return render("no_decision", has_root=False)
        if agent.call_id not in examiner.requests:
            request = Messaged(sender=DAEMON, to=ROOT, text=render("decide", question=question))
            self._ledger.record(x.ExaminerAsked(examiner=agent.id, call=agent.call_id), request)
        while not agent.unread_mail:
            with anyio.move_on_after(_POLL_SECONDS):
                await self._ledger.changed_since(self._ledger.revision)
            self._send_decisions(examiner)
            if self._root_is_waiting and not agent.unread_mail:
                return render("no_decision", has_root=True)
        return "Read the message below."

    def _authors_are_at_work(self) -> bool:
        """Whether an examiner that started now would add no waiting.

        After a failed marking this waits for a fix to begin, since a dispute may end the need.
        """
        state, root = self._state, self._state.tasks[ROOT]
        if state.only_planning or not state.verify:
            return False
        is_marked = any(each.marks for each in self._exam.checks.values())
        may_grow = self._spec.reference and not is_marked  # A new task may cover more of it.
        if self._exam.examiners and not may_grow:
            return bool(self._exam.failing) and state.tasks.has_unfinished_below(ROOT)
        return bool(root.children) or not root.task.delegates

    def _assign(self) -> None:
        add_covered_reference(self._ledger, self._spec)
        share = min(SHARE_CHARACTERS, self._gateway.max_prompt_characters(self._model) // 4)
        if assignments := due_assignments(self._exam, self._spec, share):
            self._ledger.record(*assignments)

    def _supervise(self, examiner: ExaminerProgress) -> None:
        self._send_decisions(examiner)
        spent, limit = self._state.cost.spent_by(EXAMINER.name), self._exam.configuration.usd
        if spent > limit:  # Only a harness can, since it reports its cost afterwards.
            self._running[examiner.id].cancel()
        elif spent > _WARNING_SHARE * limit and not examiner.warned:
            text = "The exam's money is nearly spent. Call `finish` now, with what you have."
            warning = Messaged(sender=DAEMON, to=examiner.id, text=text)
            self._ledger.record(x.ExaminerWarned(examiner=examiner.id), warning)

    def _send_decisions(self, examiner: ExaminerProgress) -> None:
        sent = examiner.decisions
        decisions = self._trunk.index.decisions_in_force
        if new := [each for each in decisions if sent.get(each.id) != each.version]:
            text = render("exam_decisions", decisions=new)
            message = Messaged(sender=DAEMON, to=examiner.id, text=text)
            self._ledger.record(message, _sent(examiner, new))

    async def _run(self, examiner: ExaminerProgress, scope: anyio.CancelScope) -> None:
        reason: str | None = f"The exam's money is spent. {_RAISE_THE_SHARE}"
        try:
            with scope:
                reason = await self._examine(examiner)
        except ShareSpentError as error:
            reason = f"{error} {_RAISE_THE_SHARE}"
        except Exception as error:
            if ends_the_run(error):
                raise
            reason = log_internal_error(error, examiner.id, self._state.run)
        if examiner.unfinished:
            self._ledger.record(x.ExaminerFailed(examiner=examiner.id, reason=reason or ""))

    async def _examine(self, examiner: ExaminerProgress) -> str | None:
        """Run an examiner to its end. Return the reason, if it handed nothing in."""
        agent = self._runner.agent(examiner.id, examiner.id, EXAMINER)
        if not agent.started:
            agent.draft = Draft(self._trunk.snapshot(self._state.base))
            decisions = self._trunk.index.decisions_in_force
            facts = self._briefing.for_examiner(examiner, decisions)
            self._runner.brief(agent, "exam", facts, _sent(examiner, decisions))
        return (await self._runner.run(agent)).blocker


def _sent(examiner: ExaminerProgress, decisions: list[Decision]) -> x.DecisionsSentToExaminer:
    versions = {each.id: each.version for each in decisions}
    return x.DecisionsSentToExaminer(examiner=examiner.id, versions=versions)
