"""A run's line of commits, and the only way onto it."""

import os
import re

import anyio
from anyio import to_thread

from coase.git.repository import Repository
from coase.git.snapshot import Snapshot
from coase.journal.ledger import Ledger
from coase.trunk import fsck
from coase.trunk.change import Change
from coase.trunk.content import Reading
from coase.trunk.draft import Draft
from coase.trunk.gate import Gate
from coase.trunk.holds import Holds
from coase.trunk.merging import move
from coase.trunk.outcomes import Conflict, Moved, Outcome, Refused
from coase.trunk.writer import Held, Submission, Writer
from coase.workspace.index import Index

_UNFIT_FOR_A_REF = re.compile(r"[^A-Za-z0-9_/.-]|(?<![^/.])\.|\.(?=lock(?:/|$)|$)|(?<![^/])/|/$")


class Trunk:
    """Authors parse and merge side by side, in threads. Only the last step is one at a time."""

    def __init__(self, repository: Repository, ledger: Ledger, gate: Gate) -> None:
        """Reads every file for the index, so in a large repository it belongs in a thread."""
        self._repository = repository
        self._ledger = ledger
        self._gate = gate
        self.holds = Holds(ledger)
        self._writer = Writer(repository, ledger, gate, self.holds)
        self._parsers = anyio.CapacityLimiter(min(2 * (os.cpu_count() or 1), 8))
        self._keeping = anyio.Lock()
        self._crowded: anyio.Event | None = None

    @property
    def tip(self) -> Snapshot:
        """The last commit in the journal. Its objects are on disk."""
        return self._writer.tip

    @property
    def index(self) -> Index:
        """The checker's view of the tip."""
        return self._writer.index

    async def serve(self) -> None:
        """Land changes until cancelled, which waits for the batch in hand.

        A failing disk raises `OSError`, and what was submitted waits for the next `serve`.
        """
        async with anyio.create_task_group() as group:
            group.start_soon(self._consolidate)
            try:
                while True:
                    await self._writer.write_batch()
                    self._note_pack()
            except OSError as error:
                failure = error  # Raised below, since the group would wrap it.
                group.cancel_scope.cancel()
        raise failure

    def inspect(self, change: Change) -> list[str]:
        """Why the gate would refuse the change now."""
        if change.terms is None:
            return []
        reading = self._gate.read(change.draft)
        return self._gate.judge(change.draft, change.terms, reading, self.index)

    async def submit(self, change: Change) -> Outcome:
        """Gate the change, merge it with whatever has landed since its base, and land it."""
        while True:
            match await self._attempt(change):
                case Held():
                    continue
                case outcome:
                    return outcome

    async def keep(self, name: str, draft: Draft, message: str) -> str:
        """Commit a draft off the trunk, even while being cancelled, and return the commit."""
        escaped = _UNFIT_FOR_A_REF.sub(lambda unfit: f"%{ord(unfit[0]):02x}", name)
        ref = f"refs/coase/{self._ledger.run}/drafts/{escaped}"
        with anyio.CancelScope(shield=True):
            async with self._keeping:
                commit = await to_thread.run_sync(self._keep, ref, draft, message)
        self._note_pack()
        return commit

    def inverse(self, commit: str) -> Draft:
        """A draft on `commit` that restores its first parent."""
        after = self._repository.snapshot(commit)
        before = self._repository.snapshot(self._repository.parents(commit)[0])
        return Draft(after, before.edits_since(after))

    async def _attempt(self, change: Change) -> Outcome | Held:
        if change.id in self._ledger.state.landings:  # The writer answers once that is durable.
            unmoved = Moved(change.draft, "none", change.draft.base)
            return await self._writer.land(Submission(change, unmoved, None))
        if change.terms:
            await self.holds.wait(change.draft.edits, change.terms.holder)
        reading, moved = await to_thread.run_sync(self._prepare, change, limiter=self._parsers)
        if isinstance(moved, Moved):
            return await self._writer.land(Submission(change, moved, reading))
        if change.id in self._ledger.state.landings:  # It clashed with its own twin.
            return await self._attempt(change)
        if change.terms and reading:
            reasons = self._gate.judge(change.draft, change.terms, reading, self.index)
            return Refused(reasons) if reasons else moved
        return moved

    def _prepare(self, change: Change) -> tuple[Reading | None, Moved | Conflict]:
        reading = self._gate.read(change.draft) if change.terms else None
        return reading, move(change.draft, self.tip)

    def _keep(self, ref: str, draft: Draft, message: str) -> str:
        edits = {
            path: file
            for path, file in draft.edits.items()
            if not (file and fsck.objection(path, file))
        }
        earlier = self._repository.resolve(ref)
        if earlier and self._is_commit_of(earlier, Draft(draft.base, edits)):
            return earlier
        # The earlier draft is a second parent, so the receipt that names it stays true.
        message = self._gate.secrets.redact(message)
        return self._repository.commit(draft.base, edits, message, ref, earlier).commit

    def _is_commit_of(self, commit: str, draft: Draft) -> bool:
        same_base = self._repository.parents(commit)[:1] == [draft.base.commit]
        return same_base and self._repository.snapshot(commit).tree == draft.fingerprint

    def _note_pack(self) -> None:
        if self._crowded and self._repository.crowded:
            self._crowded.set()

    async def _consolidate(self) -> None:
        while True:
            self._crowded = anyio.Event()
            await self._crowded.wait()
            await to_thread.run_sync(self._repository.consolidate)
