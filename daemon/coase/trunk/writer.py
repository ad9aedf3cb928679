"""The trunk's only writer. It lands waiting changes in batches, so that many share each fsync."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import anyio
import anyio.lowlevel
from anyio import to_thread

from coase.design.markers import Marker
from coase.git.repository import Batch, Repository
from coase.git.snapshot import CommitSnapshot
from coase.journal.landings import Landing
from coase.journal.ledger import Ledger
from coase.records.events import ChangeLanded
from coase.records.files import EXECUTABLE, REGULAR, Edits, File
from coase.trunk.change import Change
from coase.trunk.content import ContentReport, MarkersByPath
from coase.trunk.draft import Draft
from coase.trunk.gate import Gate
from coase.trunk.holds import Holds
from coase.trunk.merging import hardest_merge, rebase, rebase_by_path
from coase.trunk.outcomes import Conflict, Landed, Rebased, Refused, SubmitResult
from coase.trunk.parsing import markers_of
from coase.trunk.work_queue import WorkQueue
from coase.workspace.exclusions import MAX_FILE_BYTES
from coase.workspace.index import CheckIndex

_BATCH_CHANGES = 128
_BATCH_BYTES = 32 * 1024 * 1024
_BUSY_BATCH_SECONDS = 0.05  # Under load, batches are spaced: each costs as much as ten changes.
_YIELD_SECONDS = 0.002  # The writer yields to the event loop at least this often.


class Resubmit:
    """The change must be submitted again: since its rebase, its paths were changed or held."""


@dataclass(eq=False)
class Submission:
    """A scanned and rebased change that waits for the writer."""

    change: Change
    rebased: Rebased
    report: ContentReport | None = None
    markers: MarkersByPath = field(default_factory=dict)
    """The markers of the rebased draft's files, where they are known."""
    last_try: bool = False
    """If set, the writer merges the change itself, so that it cannot lose the race again."""
    outcome: SubmitResult | Resubmit | Exception | None = None
    answered: anyio.Event = field(default_factory=anyio.Event)


@dataclass
class _PendingBatch:
    """A batch that is still in memory, with the submissions that it answers."""

    batch: Batch
    tip: CommitSnapshot
    earlier: Mapping[str, ChangeLanded] = field(default_factory=dict)
    """The landings of the batch before, which may not be in the journal yet."""
    submissions: list[Submission] = field(default_factory=list)
    landings: dict[str, ChangeLanded] = field(default_factory=dict)
    contents: dict[str, tuple[bytes | None, Sequence[Marker] | None]] = field(default_factory=dict)
    changes_decision: bool = False
    """Ends the batch, since the gate must check later changes against the new decision."""

    @property
    def is_full(self) -> bool:
        is_large = len(self.submissions) >= _BATCH_CHANGES or self.batch.pack.size >= _BATCH_BYTES
        return is_large or self.changes_decision

    def landing(self, change: str) -> ChangeLanded | None:
        return self.landings.get(change) or self.earlier.get(change)


# @design(one-writer v1)
class Writer:
    """Updates the trunk's tip, its index and its ref."""

    def __init__(self, repository: Repository, ledger: Ledger, gate: Gate, holds: Holds) -> None:
        self._repository = repository
        self._ledger = ledger
        self._gate = gate
        self._holds = holds
        self._waiting = WorkQueue[Submission]()
        self.ref = f"refs/coase/{ledger.run}/trunk"
        self.tip = repository.snapshot(ledger.state.tip)
        repository.restore_ref(self.ref, self.tip.commit)
        self._next = _PendingBatch(repository.batch(), self.tip)
        """The next batch, which is filled while the previous one is written."""
        self.index = CheckIndex(gate.settings.check, markers_of)
        for path in self.tip.paths():
            if self.tip.size(path) <= MAX_FILE_BYTES:
                self.index.update(path, _content(self.tip.file(path)))

    async def land(self, submission: Submission) -> SubmitResult | Resubmit:
        self._waiting.put(submission)
        try:
            await submission.answered.wait()
        except anyio.get_cancelled_exc_class():
            if submission in self._waiting:
                self._waiting.remove(submission)
            raise
        if isinstance(submission.outcome, Exception):
            raise submission.outcome
        assert submission.outcome
        return submission.outcome

    async def confirm(self, change: Change) -> Landed:
        """Return the result of an already journalled change, once it is durable and on the ref."""
        await self.land(Submission(change, Rebased(change.draft, "none")))
        return _landed(self._ledger.state.landings[change.id])

    async def write_batch(self) -> None:
        """Wait for changes and land one batch. If the disk fails, they stay queued."""
        await anyio.lowlevel.checkpoint()
        if not self._next.submissions:
            await self._waiting.wait()
        with anyio.CancelScope(shield=True):
            fill_deadline = anyio.current_time() + _BUSY_BATCH_SECONDS
            await self._fill(pending := self._next)
            self._next = _PendingBatch(self._repository.batch(), pending.tip, pending.landings)
            async with anyio.create_task_group() as background:
                if not pending.changes_decision:
                    background.start_soon(self._keep_filling)
                failure = await self._publish(pending)
                is_busy = len(self._next.submissions) > 1 and not failure
                background.cancel_scope.deadline = fill_deadline if is_busy else -math.inf
        if failure:
            self._waiting.put_back(pending.submissions + self._next.submissions)
            self._next = _PendingBatch(self._repository.batch(), self.tip)
            raise failure

    async def _keep_filling(self) -> None:
        # No variable holds the batch: a cancelled task's frames stay until a garbage collection.
        while not self._next.is_full:
            await self._waiting.wait()
            with anyio.CancelScope(shield=True):
                await self._fill(self._next)

    async def _fill(self, pending: _PendingBatch) -> None:
        yield_at = time.monotonic() + _YIELD_SECONDS
        while self._waiting and not pending.is_full:
            submission = self._waiting.popleft()
            pending.submissions.append(submission)
            try:
                submission.outcome = await self._decide(pending, submission)
            except Exception as error:  # Raised in the change's author. The writer carries on.
                submission.outcome = error
            if time.monotonic() > yield_at:
                await anyio.lowlevel.checkpoint()
                yield_at = time.monotonic() + _YIELD_SECONDS

    async def _decide(
        self, pending: _PendingBatch, submission: Submission
    ) -> SubmitResult | Resubmit:
        change, draft = submission.change, submission.rebased.draft
        if earlier := self._ledger.state.landings.find(change.id) or pending.landing(change.id):
            return _landed(earlier)
        if self._is_held(change, draft):
            return Resubmit()
        if refusal := self._gate.refusal(change, submission.report, self.index):
            return refusal
        if rebased := rebase_by_path(draft, pending.tip):
            return self._accept(pending, submission, rebased)
        if not submission.last_try:
            return Resubmit()
        merged = await to_thread.run_sync(rebase, draft, pending.tip)
        if isinstance(merged, Conflict):
            return merged
        if self._is_held(change, merged.draft):  # A rename moved it to a held path.
            return Resubmit()
        return self._accept(pending, submission, merged)

    def _is_held(self, change: Change, draft: Draft) -> bool:
        constraints = change.constraints
        return bool(constraints and self._holds.blocking(draft.edits, constraints.holder))

    def _accept(
        self, pending: _PendingBatch, submission: Submission, rebased: Rebased
    ) -> Landed | Refused:
        change, parent, edits = submission.change, pending.tip, rebased.draft.edits
        if refusal := self._gate.refusal_of_merge(change, rebased.draft, self.index):
            return refusal
        if edits or change.merge_parent:
            self._commit(pending, change, edits)
            altered = rebased.draft.altered_from(submission.rebased.draft)
            for path, file in edits.items():
                markers = None if path in altered else submission.markers.get(path)
                pending.contents[path] = _content(file), markers
        pending.landings[change.id] = ChangeLanded(
            change=change.id,
            task=change.task,
            commit=pending.tip.commit,
            parent=parent.commit,
            merge=hardest_merge(change.merged, submission.rebased.merge, rebased.merge),
            changed=tuple(sorted(edits)),
            kind=change.kind,
            undoes=change.undoes,
        )
        return _landed(pending.landings[change.id])

    def _commit(self, pending: _PendingBatch, change: Change, edits: Edits) -> None:
        trailers = {"Run": self._ledger.run, "Task": change.task, "Model": change.model}
        lines = [f"Coase-{key}: {' '.join(text.split())}" for key, text in trailers.items() if text]
        message = self._gate.secrets.redact(change.message).strip() or change.task
        message = "\n".join([message, "", *lines])
        pending.tip = pending.batch.commit(pending.tip, edits, message, change.merge_parent)
        pending.changes_decision |= any(map(self.index.is_decision, edits))

    async def _publish(self, pending: _PendingBatch) -> OSError | None:
        """Write pack, journal and ref in that order, so the journal names only stored commits.

        Then answer the submissions. If the disk fails, return its error instead.
        """
        try:
            if pending.landings:
                await to_thread.run_sync(pending.batch.write, self.ref)
                self._ledger.record(*pending.landings.values())
                # No await here, so tasks that the journal wakes see the new tip and index.
                self.tip = pending.tip
                for path, (content, markers) in pending.contents.items():
                    self.index.update(path, content, markers)
            if any(isinstance(each.outcome, Landed) for each in pending.submissions):
                await self._ledger.sync()
                await to_thread.run_sync(self._move_ref, pending)
        except OSError as error:
            return error
        for submission in pending.submissions:
            submission.answered.set()
        return None

    def _move_ref(self, pending: _PendingBatch) -> None:
        self._repository.set_ref(self.ref, pending.tip.commit)
        pending.batch.release()


def _landed(event: ChangeLanded | Landing) -> Landed:
    return Landed(event.commit, event.parent, event.merge, event.changed)


def _content(file: File | None) -> bytes | None:
    return file.content if file and file.mode in (REGULAR, EXECUTABLE) else None
