"""The one writer. It lands what is waiting as a batch, so that many changes share each fsync."""

import math
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import anyio
import anyio.lowlevel
from anyio import to_thread

from coase.design.markers import Marker
from coase.git.batch import Batch
from coase.git.repository import Repository
from coase.git.snapshot import CommitSnapshot
from coase.journal.landings import Landing
from coase.journal.ledger import Ledger
from coase.records.events import ChangeLanded
from coase.records.files import EXECUTABLE, REGULAR, Edits, File
from coase.trunk.change import Change
from coase.trunk.content import Markers, Reading
from coase.trunk.draft import Draft
from coase.trunk.gate import Gate
from coase.trunk.holds import Holds
from coase.trunk.latch import Latch
from coase.trunk.merging import hardest, rebase, rebase_by_path
from coase.trunk.outcomes import Conflict, Landed, Rebased, Refused, SubmitResult
from coase.workspace.exclusions import MAX_FILE_BYTES
from coase.workspace.index import CheckIndex

_BATCH_CHANGES = 128
_BATCH_BYTES = 32 * 1024 * 1024
_GATHERING_SECONDS = 0.05  # A batch costs as much as ten changes, so under load they are spaced.
_TURN_SECONDS = 0.002  # How long the writer keeps the event loop to itself.


class Overtaken:
    """While the change was on its way, a hold was taken or a rival landed. It must come again."""


@dataclass(eq=False)
class Submission:
    """A change that waits for the writer, with the slow work on it done."""

    change: Change
    moved: Rebased
    reading: Reading | None = None
    markers: Markers = field(default_factory=dict)
    """Of the moved draft's files, where they are known."""
    last_try: bool = False
    """The writer will merge it while all else waits, so that it cannot lose the race again."""
    outcome: SubmitResult | Overtaken | Exception | None = None
    answered: Latch = field(default_factory=Latch)


@dataclass
class _Round:
    """One batch, while it is in memory."""

    batch: Batch
    tip: CommitSnapshot
    earlier: Mapping[str, ChangeLanded] = field(default_factory=dict)
    """The landings of the batch before, which may not be in the journal yet."""
    taken: list[Submission] = field(default_factory=list)
    landings: dict[str, ChangeLanded] = field(default_factory=dict)
    contents: dict[str, tuple[bytes | None, Sequence[Marker] | None]] = field(default_factory=dict)
    decides: bool = False
    """It changes a decision, by which later changes must be judged once it is in the index."""

    @property
    def is_full(self) -> bool:
        return self.decides or len(self.taken) >= _BATCH_CHANGES or self.batch.size >= _BATCH_BYTES

    def landing(self, change: str) -> ChangeLanded | None:
        return self.landings.get(change) or self.earlier.get(change)


# @design(one-writer v1)
class Writer:
    """Owns the tip, its index and its ref."""

    def __init__(self, repository: Repository, ledger: Ledger, gate: Gate, holds: Holds) -> None:
        self._repository = repository
        self._ledger = ledger
        self._gate = gate
        self._holds = holds
        self._waiting: deque[Submission] = deque()
        self._arrival: anyio.Event | None = None
        self.ref = f"refs/coase/{ledger.run}/trunk"
        self.tip = repository.snapshot(ledger.state.tip)
        repository.restore_ref(self.ref, self.tip.commit)
        self._next = _Round(repository.batch(), self.tip)
        """Filled while the batch before it goes to the disk."""
        self.index = CheckIndex(gate.settings.check)
        for path in self.tip.paths():
            if self.tip.size(path) <= MAX_FILE_BYTES:
                self.index.update(path, _content(self.tip.file(path)))

    async def land(self, submission: Submission) -> SubmitResult | Overtaken:
        self._waiting.append(submission)
        if self._arrival:
            self._arrival.set()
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
        """How a change in the journal landed, once that is durable and the ref has moved."""
        await self.land(Submission(change, Rebased(change.draft, "none", change.draft.base)))
        return _landed(self._ledger.state.landings[change.id])

    async def write_batch(self) -> None:
        """Wait for changes and land them. If the disk fails, they go on waiting."""
        await anyio.lowlevel.checkpoint()
        if not self._next.taken:
            await self._arrivals()
        with anyio.CancelScope(shield=True):
            gathered_by = anyio.current_time() + _GATHERING_SECONDS
            await self._fill(round := self._next)
            self._next = _Round(self._repository.batch(), round.tip, round.landings)
            async with anyio.create_task_group() as meanwhile:
                if not round.decides:
                    meanwhile.start_soon(self._keep_filling)
                failure = await self._conclude(round)
                is_busy = len(self._next.taken) > 1 and not failure
                meanwhile.cancel_scope.deadline = gathered_by if is_busy else -math.inf
        if failure:
            self._waiting.extendleft(reversed(round.taken + self._next.taken))
            self._next = _Round(self._repository.batch(), self.tip)
            raise failure

    async def _arrivals(self) -> None:
        while not self._waiting:
            self._arrival = anyio.Event()
            await self._arrival.wait()

    async def _keep_filling(self) -> None:
        # No variable holds the batch: a cancelled task's frames stay until a garbage collection.
        while not self._next.is_full:
            await self._arrivals()
            with anyio.CancelScope(shield=True):
                await self._fill(self._next)

    async def _conclude(self, round: _Round) -> OSError | None:
        try:
            await self._publish(round)
        except OSError as error:
            return error
        for submission in round.taken:
            submission.answered.open()
        return None

    async def _fill(self, round: _Round) -> None:
        turn_ends = time.monotonic() + _TURN_SECONDS
        while self._waiting and not round.is_full:
            submission = self._waiting.popleft()
            round.taken.append(submission)
            try:
                submission.outcome = await self._decide(round, submission)
            except Exception as error:  # One change's trouble is its author's, not the trunk's.
                submission.outcome = error
            if time.monotonic() > turn_ends:
                await anyio.lowlevel.checkpoint()
                turn_ends = time.monotonic() + _TURN_SECONDS

    async def _decide(self, round: _Round, submission: Submission) -> SubmitResult | Overtaken:
        change, draft = submission.change, submission.moved.draft
        if earlier := self._ledger.state.landings.find(change.id) or round.landing(change.id):
            return _landed(earlier)
        if self._is_held(change, draft):
            return Overtaken()
        if refusal := self._gate.refusal(change, submission.reading, self.index):
            return refusal
        if moved := rebase_by_path(draft, round.tip):
            return self._accept(round, submission, moved)
        if not submission.last_try:
            return Overtaken()
        merged = await to_thread.run_sync(rebase, draft, round.tip)
        if isinstance(merged, Conflict):
            return merged
        if self._is_held(change, merged.draft):  # A rename led it there.
            return Overtaken()
        return self._accept(round, submission, merged)

    def _is_held(self, change: Change, draft: Draft) -> bool:
        return bool(
            change.constraints and self._holds.blocking(draft.edits, change.constraints.holder)
        )

    def _accept(self, round: _Round, submission: Submission, moved: Rebased) -> Landed | Refused:
        change, parent, edits = submission.change, round.tip, moved.draft.edits
        if refusal := self._gate.refusal_of_merge(change, moved.draft, self.index):
            return refusal
        if edits or change.merge_parent:
            self._commit(round, change, edits)
            altered = moved.draft.altered_from(submission.moved.draft)
            for path, file in edits.items():
                markers = None if path in altered else submission.markers.get(path)
                round.contents[path] = _content(file), markers
        round.landings[change.id] = ChangeLanded(
            change=change.id,
            task=change.task,
            commit=round.tip.commit,
            parent=parent.commit,
            merge=hardest(change.merged, submission.moved.merge, moved.merge),
            changed=tuple(sorted(edits)),
        )
        return _landed(round.landings[change.id])

    def _commit(self, round: _Round, change: Change, edits: Edits) -> None:
        trailers = {"Run": self._ledger.run, "Task": change.task, "Model": change.model}
        lines = [f"Coase-{key}: {' '.join(text.split())}" for key, text in trailers.items() if text]
        message = self._gate.secrets.redact(change.message).strip() or change.task
        message = "\n".join([message, "", *lines])
        round.tip = round.batch.commit(round.tip, edits, message, change.merge_parent)
        round.decides |= any(map(self.index.is_decision, edits))

    async def _publish(self, round: _Round) -> None:
        """Pack, journal, ref: wherever a crash comes, the journal names only what is on disk."""
        if round.landings:
            await to_thread.run_sync(round.batch.write, self.ref)
            self._ledger.record(*round.landings.values())
            # No await comes between, so whoever the journal wakes finds the tip and index current.
            self.tip = round.tip
            for path, (content, markers) in round.contents.items():
                self.index.update(path, content, markers)
        if any(isinstance(each.outcome, Landed) for each in round.taken):
            await self._ledger.sync()
            await to_thread.run_sync(self._move_ref, round)

    def _move_ref(self, round: _Round) -> None:
        self._repository.set_ref(self.ref, round.tip.commit)
        round.batch.release()


def _landed(event: ChangeLanded | Landing) -> Landed:
    return Landed(event.commit, event.parent, event.merge, event.changed)


def _content(file: File | None) -> bytes | None:
    return file.content if file and file.mode in (REGULAR, EXECUTABLE) else None
