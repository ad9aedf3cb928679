"""Peers mode: the tools with which peers claim and land work, and the code that starts them."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.commands import Command
from coase.agents.tools import ToolError, ToolResult
from coase.journal.ledger import Ledger
from coase.journal.progress import RunTasks, TaskProgress
from coase.records import events as e
from coase.records.next_steps import NextStep
from coase.records.paths import may_overlap
from coase.records.runs import DAEMON, TEAM
from coase.records.tasks import ROOT, Context, Outcome, Task, failed_outcome
from coase.swarm.landing.lander import Lander, Statement, finish_tool
from coase.swarm.planning.completion import CompletionChecker
from coase.swarm.planning.planner_finish import success
from coase.swarm.prompts.rendering import render
from coase.swarm.roles.peer import PEER
from coase.swarm.roles.registry import role_of
from coase.swarm.roles.worker import WORKER
from coase.swarm.supervisor import TELL_THE_PEERS
from coase.trunk.draft import Draft
from coase.trunk.merging import rebase
from coase.trunk.outcomes import Rebased
from coase.trunk.trunk import Trunk

Title = Annotated[str, Field(min_length=1, max_length=300, description="The commit's subject.")]
Scope = Annotated[list[str], Field(min_length=1, description="Globs of the files to change.")]
Check = Annotated[Command | None, Field(description="A quick bash command that proves it.")]

_RAISE_THE_CAP = NextStep(kind="raise_max_agents")


@dataclass(eq=False)
class Peers:
    """A claim is a child task of its peer, which works on it in its own history and draft."""

    _ledger: Ledger
    _trunk: Trunk
    _lander: Lander
    _completion: CompletionChecker
    _count: int
    _max_tasks: int

    def __post_init__(self) -> None:
        self._tasks = self._ledger.state.tasks

    async def claim(
        self, agent: Agent, title: Title, scope: Scope, check: Check = None
    ) -> ToolResult:
        """Say what you will do next, in place of your last claim, and see the others' claims."""
        peer = self._tasks[agent.task]
        if self._room < 1:
            return ToolResult("The run may open no more tasks.", self._out_of_room())
        id = f"{peer.id}.{len(peer.children) + 1}"
        task = Task(
            id=id,
            parent=peer.id,
            role=WORKER.name,
            title=title,
            brief=title,
            scope=tuple(scope),
            check=check,
        )
        others = self._claims_of_others(peer.id)
        active = (each for each in others if each.unfinished)
        overlaps = [each for each in active if may_overlap(each.task.scope, scope)]
        moved = rebase(agent.draft, self._trunk.tip)
        changed = agent.replace_draft(moved.draft) if isinstance(moved, Rebased) else []
        warning = f"`{peer.id}` has claimed files that you are working on, for: {title}"
        rivals = (each.task.parent or ROOT for each in overlaps)
        base, context = agent.draft.base.commit, peer.receipts[-1].context
        events = [
            *self._withdraw_claim(peer),
            e.TaskOpened(task=task, call=agent.call_id),
            e.AttemptStarted(task=id, model=agent.model, base=base, context=context),
            e.Posted(author=peer.id, kind="CLAIM", text=f"{title} ({', '.join(scope)})"),
            *(e.Messaged(sender=DAEMON, to=rival, text=warning) for rival in rivals),
        ]
        team = self._ledger.state.mail[TEAM][-10:]
        text = render("claimed", others=others, overlaps=overlaps, changed=changed, team=team)
        return ToolResult(text, events=events)

    @finish_tool
    async def finish(self, agent: Agent, statement: Statement) -> str | ToolResult:
        """Land the work of your claim. If it is refused you are told why."""
        if not (claim := self._current_claim(self._tasks[agent.task])):
            raise ToolError("You have no claim. Call `claim` first.")
        outcome = await self._lander.land(agent, claim.task, statement)
        if isinstance(outcome, str):
            return outcome
        events: list[e.Event] = []
        if outcome.state == "landed":
            summary = f"{claim.task.title}: {statement.summary}"
            events.append(e.Posted(author=agent.task, kind="PATCH_SUMMARY", text=summary))
        else:
            kept = await self._trunk.save_draft(claim.id, agent.draft, claim.task.title)
            outcome = outcome.model_copy(update={"result": kept, "next_step": TELL_THE_PEERS})
        agent.replace_draft(Draft(self._trunk.tip))
        others = self._claims_of_others(agent.task)
        text = render("claim_ended", blocker=outcome.blocker, others=others)
        return ToolResult(text, events=[e.AttemptEnded(task=claim.id, outcome=outcome), *events])

    async def done(self, agent: Agent, reason: str) -> ToolResult:
        """Leave, once all that the spec asks for has landed or is claimed by someone else."""
        if agent.draft.edits and self._current_claim(self._tasks[agent.task]):
            raise ToolError("You have changes that have not landed. Call `finish`, or `give_up`.")
        outcome = success(agent.task, reason, self._trunk.tip.commit, None)
        if agent.draft.edits:
            kept = await self._trunk.save_draft(agent.task, agent.draft, "Unclaimed changes")
            note = f"What it changed under no claim did not land, and is kept at {kept}."
            outcome = outcome.model_copy(update={"notes": (note,)})
        if agent.unread_mail:
            return ToolResult("Not yet. Read the message below, then call `done` again.")
        return ToolResult("You are done.", outcome, self._withdraw_claim(self._tasks[agent.task]))

    async def coordinate(self) -> Outcome:
        """Run the root's attempt: start the peers, and recall them while that lands anything."""
        count = max(1, min(self._count, (self._max_tasks - 1) // 2))  # Each needs room to claim.
        titles = {f"peer-{number}": f"Peer {number}" for number in range(1, count + 1)}
        brief = "Build what the spec asks for, with your peers."
        peers = [
            Task(id=id, parent=ROOT, role=PEER.name, title=title, brief=brief, scope=("**",))
            for id, title in titles.items()
        ]
        self._ledger.record(
            *(e.TaskOpened(task=each) for each in peers if each.id not in self._tasks)
        )
        tip = self._trunk.tip
        started = e.AttemptStarted(task=ROOT, model="", base=tip.commit, context=Context())
        self._ledger.record(e.TaskContinued(task=ROOT) if self._tasks[ROOT].attempting else started)
        if self._room > 0:
            note = "The run has room for more claims now."
            self._ledger.record(*(e.TaskReopened(task=id, note=note) for id in self._turned_away()))
        last_tree = None
        while True:
            await self._ledger.until_debounced(lambda: not self._tasks.has_unfinished_below(ROOT))
            if self._turned_away():
                return self._out_of_room()
            proof = await self._completion.verify_run_when_idle()
            tip = self._trunk.tip
            if not isinstance(proof, str):
                return success(ROOT, "All peers are done.", tip.commit, proof)
            if tip.tree == last_tree:
                step = NextStep(kind="instruct_peers_and_resume")
                blocker = f"No peer makes progress. {proof}"
                return failed_outcome("check", blocker, step, "no_progress")
            last_tree = tip.tree
            note = f"All peers have left, but the run is not done.\n\n{proof}"
            self._ledger.record(*recall_peers(self._tasks, note)[: self._count])

    @property
    def _room(self) -> int:
        return self._max_tasks - sum(not each.task.trigger for each in self._tasks.values())

    def _out_of_room(self) -> Outcome:
        blocker = f"There is more to do, but the run has opened all of its {self._max_tasks} tasks."
        return failed_outcome("stuck", blocker, _RAISE_THE_CAP, "turn_cap")

    def _turned_away(self) -> list[str]:
        """The peers that left because there was no room for their next claim."""
        peers = (self._tasks[id] for id in self._tasks[ROOT].children)
        failed = (each for each in peers if each.state == "failed")
        return [each.id for each in failed if each.receipts[-1].next_step == _RAISE_THE_CAP]

    def _claims_of_others(self, peer: str) -> list[TaskProgress]:
        others = (self._tasks[id] for id in self._tasks[ROOT].children if id != peer)
        return [self._tasks[id] for each in others for id in each.children]

    def _current_claim(self, peer: TaskProgress) -> TaskProgress | None:
        return next((self._tasks[id] for id in peer.children if self._tasks[id].attempting), None)

    def _withdraw_claim(self, peer: TaskProgress) -> list[e.Event]:
        claim = self._current_claim(peer)
        blocker = "Its peer withdrew the claim."
        outcome = Outcome(state="killed", stop_reason="gave_up", blocker=blocker)
        return [e.AttemptEnded(task=claim.id, outcome=outcome)] if claim else []


def recall_peers(tasks: RunTasks, note: str) -> list[e.TaskReopened]:
    """If all peers have ended, reopen those that the user has not skipped."""
    peers = [each for each in tasks.values() if role_of(each.task).claims_work]
    if any(each.unfinished for each in peers):
        return []
    return [e.TaskReopened(task=each.id, note=note) for each in peers if not each.dismissal]
