"""Peers mode: the tools with which peers claim and land work, and the code that starts them."""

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
from coase.records.tasks import ROOT, Context, Outcome, Task
from coase.swarm.landing.lander import Lander, OutsideScope, SentBack, Summary, Uncited
from coase.swarm.landing.reviews import Statement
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


class Peers:
    """A claim is a child task of its peer, which works on it in its own history and draft."""

    def __init__(
        self,
        ledger: Ledger,
        trunk: Trunk,
        lander: Lander,
        completion: CompletionChecker,
        count: int,
    ) -> None:
        self._ledger = ledger
        self._tasks = ledger.state.tasks
        self._trunk = trunk
        self._lander = lander
        self._completion = completion
        self._count = count

    async def claim(
        self,
        agent: Agent,
        title: Annotated[
            str, Field(min_length=1, max_length=300, description="The commit's subject.")
        ],
        scope: Annotated[
            list[str], Field(min_length=1, description="Globs of the files to change.")
        ],
        check: Annotated[
            Command | None, Field(description="A quick command that proves it.")
        ] = None,
    ) -> ToolResult:
        """Say what you will do next, in place of your last claim, and see the others' claims."""
        peer = self._tasks[agent.task]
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
        overlaps = [
            each for each in others if each.unfinished and may_overlap(each.task.scope, scope)
        ]
        moved = rebase(agent.draft, self._trunk.tip)
        changed = agent.replace_draft(moved.draft) if isinstance(moved, Rebased) else []
        warning = f"`{peer.id}` has claimed files that you are working on, for: {title}"
        events = [
            *self._withdraw_claim(peer),
            e.TaskOpened(task=task, call=agent.call_id),
            e.AttemptStarted(
                task=id,
                model=agent.model,
                base=agent.draft.base.commit,
                context=peer.receipts[-1].context,
            ),
            e.Posted(author=peer.id, kind="CLAIM", text=f"{title} ({', '.join(scope)})"),
            *(
                e.Messaged(sender=DAEMON, to=each.task.parent or ROOT, text=warning)
                for each in overlaps
            ),
        ]
        team = self._ledger.state.mail[TEAM][-10:]
        return ToolResult(
            render("claimed", others=others, overlaps=overlaps, changed=changed, team=team),
            events=events,
        )

    async def finish(
        self,
        agent: Agent,
        summary: Summary,
        outside_scope: OutsideScope = None,
        uncited: Uncited = None,
    ) -> str | ToolResult:
        """Land the work of your claim. If it is refused you are told why."""
        if not (claim := self._current_claim(self._tasks[agent.task])):
            raise ToolError("You have no claim. Call `claim` first.")
        outcome = await self._lander.land(
            agent, claim.task, Statement(summary, outside_scope, uncited)
        )
        if isinstance(outcome, SentBack):
            return outcome.reason
        events: list[e.Event] = []
        if outcome.state == "landed":
            events.append(
                e.Posted(
                    author=agent.task, kind="PATCH_SUMMARY", text=f"{claim.task.title}: {summary}"
                )
            )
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
        peers = [f"peer-{number}" for number in range(1, self._count + 1)]
        brief = "Build what the spec asks for, with your peers."
        self._ledger.record(
            *(
                e.TaskOpened(
                    task=Task(
                        id=id,
                        parent=ROOT,
                        role=PEER.name,
                        title=f"Peer {id[5:]}",
                        brief=brief,
                        scope=("**",),
                    )
                )
                for id in peers
                if id not in self._tasks
            )
        )
        tip = self._trunk.tip
        started = e.AttemptStarted(task=ROOT, model="", base=tip.commit, context=Context())
        self._ledger.record(e.TaskContinued(task=ROOT) if self._tasks[ROOT].attempting else started)
        last_tree = None
        while True:
            proof = await self._completion.verify_run_when_idle()
            tip = self._trunk.tip
            if not isinstance(proof, str):
                return success(ROOT, "All peers are done.", tip.commit, proof)
            if tip.tree == last_tree:
                blocker = f"No peer makes progress. {proof}"
                advice = NextStep(kind="instruct_peers_and_resume")
                return Outcome(
                    state="failed",
                    failure_class="check",
                    stop_reason="no_progress",
                    blocker=blocker,
                    next_step=advice,
                )
            last_tree = tip.tree
            note = f"All peers have left, but the run is not done.\n\n{proof}"
            self._ledger.record(*recall_peers(self._tasks, note)[: self._count])

    def _claims_of_others(self, peer: str) -> list[TaskProgress]:
        others = (self._tasks[id] for id in self._tasks[ROOT].children if id != peer)
        return [self._tasks[id] for each in others for id in each.children]

    def _current_claim(self, peer: TaskProgress) -> TaskProgress | None:
        return next((self._tasks[id] for id in peer.children if self._tasks[id].attempting), None)

    def _withdraw_claim(self, peer: TaskProgress) -> list[e.Event]:
        claim = self._current_claim(peer)
        outcome = Outcome(
            state="killed", stop_reason="gave_up", blocker="Its peer withdrew the claim."
        )
        return [e.AttemptEnded(task=claim.id, outcome=outcome)] if claim else []


def recall_peers(tasks: RunTasks, note: str) -> list[e.TaskReopened]:
    """If all peers have ended, reopen those that the user has not skipped."""
    peers = [each for each in tasks.values() if role_of(each.task).claims_work]
    if any(each.unfinished for each in peers):
        return []
    return [e.TaskReopened(task=each.id, note=note) for each in peers if not each.dismissal]
