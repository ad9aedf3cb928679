"""Resolves a merge conflict with an arbiter: a new agent that wrote neither side."""

import difflib
from dataclasses import dataclass, replace
from typing import Literal

from coase.agents.agent import Agent
from coase.agents.tools import ToolResult
from coase.checkouts.ecosystems.registry import is_lock_file
from coase.design.markers import Citation
from coase.journal.ledger import Ledger
from coase.records import events as e
from coase.records.files import File, content_of
from coase.records.next_steps import NextStep
from coase.records.runs import Merge
from coase.records.tasks import Outcome
from coase.swarm.agent_runner import AgentRunner
from coase.swarm.landing.draft_checker import DraftChecker
from coase.swarm.prompts.rendering import render
from coase.swarm.roles.arbiter import ARBITER
from coase.trunk.change import Change, Constraints
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Conflict, Landed, Refused
from coase.trunk.parsing import markers_in
from coase.trunk.trunk import Trunk

_RETRY_HOLD_SECONDS = 10 * 60  # While an arbiter redoes a merge that the tip has outdated.
_REVIEW_HOLD_SECONDS = 60 * 60  # While a merge waits for the user.


@dataclass(frozen=True)
class MergeRejected:
    """The user rejected the merge."""

    reason: str | None


@dataclass(frozen=True)
class MergeFailed:
    """The arbiter could not merge the change."""

    reason: str


@dataclass(eq=False)
class Arbitration:
    _ledger: Ledger
    _trunk: Trunk
    _checker: DraftChecker
    _runner: AgentRunner
    _review: Literal["after", "before", "off"]

    def __post_init__(self) -> None:
        self._state = self._ledger.state

    async def resolve(
        self, call_id: str, change: Change, summary: str, conflict: Conflict | None
    ) -> Landed | MergeRejected | MergeFailed:
        """Merge and land the change that the author's tool call `call_id` submitted.

        Without `conflict`, continue an arbitration that began before a restart.
        """

        async def finish(
            agent: Agent, summary: str, outside_scope: str | None = None, uncited: str | None = None
        ) -> str | ToolResult:
            """Run both tasks' checks and land the merge. The user reads `summary` beside the
            merged lines: say what each side wanted, and how the result serves both.
            """
            return await self._finish(agent, change, summary)

        arbiter = self._runner.agent(f"{call_id}/arbiter", change.task, ARBITER, finish)
        if not arbiter.started:
            assert conflict
            collision = await self._collision(change, change.draft, conflict)
            arbiter.draft = conflict.partial
            facts = self._facts(collision, conflict) | {"summary": summary}
            self._runner.brief(arbiter, "arbitration", facts, collision)
        outcome = await self._runner.run(arbiter)
        self._trunk.holds.release(change.task)
        if landing := self._state.landings.get(change.id):
            return Landed(landing.commit, landing.parent, landing.merge, landing.changed)
        if rejections := [each for each in self._merges(change) if each.state == "rejected"]:
            return MergeRejected(rejections[-1].reason)
        return MergeFailed(outcome.blocker or "")

    async def _finish(self, arbiter: Agent, change: Change, summary: str) -> str | ToolResult:
        done = ToolResult("Your work is done.", Outcome(state="landed", summary=summary))
        if landing := self._state.landings.get(change.id):  # Just before a crash.
            self._propose(change, summary, landing.parent, landing.commit)
            return done
        await self._trunk.holds.wait(arbiter.draft.edits, change.task)
        moved = await self._checker.rebase_to_tip(arbiter.draft, arbiter.id)
        if isinstance(moved, Conflict):
            return await self._merge_again(arbiter, change, moved)
        arbiter.replace_draft(moved.draft)
        if failure := await self._validate(arbiter, change):
            return failure
        merged = self._merged(arbiter, change, summary)
        if self._review == "before" and not await self._user_accepts(merged, summary):
            return done
        match await self._trunk.submit(merged):
            case Landed(commit, parent):
                self._propose(change, summary, parent, commit)
                return done
            case Refused(reasons):
                return render("gate_refused", reasons=reasons)
            case Conflict() as conflict:
                return await self._merge_again(arbiter, change, conflict)

    async def _validate(self, arbiter: Agent, change: Change) -> str | None:
        collision = self._state.conflicts[change.id]
        if locks := [path for path in collision.paths if is_lock_file(path)]:
            relocked = await self._checker.relock(arbiter.draft, locks, arbiter.id)
            arbiter.draft = relocked or arbiter.draft
        arbiter.draft = await self._checker.format(arbiter.draft, arbiter.id)
        if reasons := await self._trunk.inspect(self._merged(arbiter, change, "")):
            return render("gate_refused", reasons=reasons)
        for id in (change.task, *collision.rivals):
            progress = self._state.tasks.get(id)
            command = (progress and progress.task.check) or self._state.verify
            if progress and command and not progress.retired:
                # For the other tasks, "no worse" already means that passing checks still pass.
                must_pass = id == change.task and bool(progress.task.check)
                checked = await self._checker.check(
                    arbiter.draft, command, arbiter.id, must_pass=must_pass
                )
                arbiter.draft = checked.draft
                if checked.failure and change.id not in self._state.breakages:
                    return checked.failure
        return None

    def _merged(self, arbiter: Agent, change: Change, summary: str) -> Change:
        message = f"{change.message}\n\nMerged by an arbiter on {arbiter.model}: {summary}"
        constraints = Constraints(holder=change.task, seen=arbiter.context_text())
        return replace(change, draft=arbiter.draft, message=message, constraints=constraints)

    async def _merge_again(self, arbiter: Agent, change: Change, conflict: Conflict) -> str:
        """Give the arbiter a new conflict with a newer tip. A hold prevents a third one."""
        collision = await self._collision(change, arbiter.draft, conflict)
        # All of its paths at once, so that two arbiters never wait for each other.
        paths = sorted({*collision.paths, *conflict.partial.edits})
        self._trunk.holds.take(change.task, paths, "an arbiter is merging it", _RETRY_HOLD_SECONDS)
        arbiter.draft = conflict.partial
        self._ledger.record(collision)
        return render("merge_again", **self._facts(collision, conflict))

    async def _collision(
        self, change: Change, theirs: Draft, conflict: Conflict
    ) -> e.ChangesCollided:
        paths = {each.path for each in conflict.clashes}
        since = self._state.landings.since(theirs.base.commit)
        rivals = [each.task for each in since if paths.intersection(each.changed)]
        kept = await self._trunk.save_draft(change.task, theirs, change.message)
        earlier = self._state.conflicts.get(change.id)
        return e.ChangesCollided(
            change=change.id,
            task=change.task,
            rivals=tuple(dict.fromkeys([*(earlier.rivals if earlier else ()), *rivals])),
            paths=tuple(sorted(paths.union(earlier.paths if earlier else ()))),
            base=earlier.base if earlier else theirs.base.commit,
            ours=conflict.tip.commit,
            theirs=earlier.theirs if earlier else kept,
        )

    def _facts(self, collision: e.ChangesCollided, conflict: Conflict) -> dict[str, object]:
        tasks, decisions = self._state.tasks, self._trunk.index.decisions
        rivals = [tasks[id] for id in collision.rivals if id in tasks and id != collision.task]
        cited = {
            marker.id
            for clash in conflict.clashes
            for side in filter(None, (clash.ours, clash.theirs))
            for marker in markers_in(clash.path, side.content)
            if isinstance(marker, Citation)
        }.union(*(each.task.decisions for each in (tasks[collision.task], *rivals)))
        return {
            "task": tasks[collision.task].task,
            "rivals": rivals,
            "clashes": [each for each in conflict.clashes if not is_lock_file(each.path)],
            "merged": sorted(conflict.partial.edits),
            "decisions": [decisions[id] for id in sorted(cited) if id in decisions],
            "theirs": collision.theirs,
        }

    async def _user_accepts(self, merged: Change, summary: str) -> bool:
        result = await self._trunk.save_draft(f"{merged.task}.merged", merged.draft, merged.message)
        self._propose(merged, summary, merged.draft.base.commit, result)
        if pending := [each for each in self._merges(merged) if each.state == "pending"]:
            paths = [each.path for each in pending]
            reason = "a merge waits for the user"
            self._trunk.holds.take(merged.task, paths, reason, _REVIEW_HOLD_SECONDS)
            blocker = "Its merge waits for you."
            step = NextStep(kind="review_merge", subject=pending[0].id)
            self._ledger.record(
                e.TaskBlocked(task=merged.task, blocker=blocker, next_step=step),
                e.Noticed(text=blocker, next_step=step),
            )

        def states() -> set[str]:
            return {each.state for each in self._merges(merged)}

        await self._ledger.until(lambda: "pending" not in states())
        return "rejected" not in states()

    def _propose(self, change: Change, summary: str, ours: str, result: str) -> None:
        """Record each merged file for the user to review, once for each time that it conflicted."""
        collision = self._state.conflicts[change.id]
        if any(each.ours == collision.ours for each in self._merges(change)):
            return
        old, new = self._trunk.snapshot(ours), self._trunk.snapshot(result)
        paths = [path for path in collision.paths if not is_lock_file(path)] or collision.paths
        merges = [
            Merge(
                id=str(number),
                path=path,
                tasks=(*(id for id in collision.rivals if id != change.task), change.task),
                state="accepted" if self._review == "off" else "pending",
                summary=summary,
                change=change.id,
                base=collision.base,
                ours=collision.ours,
                theirs=collision.theirs,
                result=result,
                lines=_changed_lines(old.file(path), new.file(path)),
            )
            for number, path in enumerate(paths, len(self._state.merges) + 1)
        ]
        self._ledger.record(*(e.MergeProposed(merge=each) for each in merges))

    def _merges(self, change: Change) -> list[Merge]:
        return [each for each in self._state.merges.values() if each.change == change.id]


def _changed_lines(old: File | None, new: File | None) -> tuple[tuple[int, int], ...]:
    before, after = content_of(old).split(b"\n"), content_of(new).split(b"\n")
    opcodes = difflib.SequenceMatcher(None, before, after).get_opcodes()
    changed = ((start, end) for kind, _, _, start, end in opcodes if kind != "equal")
    return tuple((start + 1, max(end, start + 1)) for start, end in changed)
