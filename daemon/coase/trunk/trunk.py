"""The trunk is a run's line of commits. Every change reaches it through `Trunk.submit`."""

import re
from functools import partial

import anyio
from anyio import to_thread

from coase.git.repository import Repository
from coase.git.snapshot import CommitSnapshot
from coase.journal.ledger import Ledger
from coase.records.files import Edits
from coase.trunk import fsck
from coase.trunk.change import Change
from coase.trunk.draft import Draft
from coase.trunk.gate import Gate
from coase.trunk.holds import Holds
from coase.trunk.merging import rebase, rebase_by_path
from coase.trunk.outcomes import Conflict, Rebased, SubmitResult
from coase.trunk.writer import Resubmit, Submission, Writer
from coase.workspace.index import CheckIndex

_MERGING_THREADS = 4  # Fewer slow the trunk down, and each thread keeps a heap of its own.
_INVALID_IN_REF = re.compile(r"[^A-Za-z0-9_-]+")
_MAX_REF_NAME = 100


class Trunk:
    """Lands changes. They are scanned and merged concurrently, then committed by one writer."""

    def __init__(self, repository: Repository, ledger: Ledger, gate: Gate) -> None:
        """Reads every file to build the index, so call it in a thread for a large repository."""
        self._repository = repository
        self._ledger = ledger
        self._gate = gate
        self.holds = Holds(ledger)
        self._writer = Writer(repository, ledger, gate, self.holds)
        self._merge_limit = anyio.CapacityLimiter(_MERGING_THREADS)
        self._saving_draft = anyio.Lock()
        self._consolidation_due: anyio.Event | None = None

    @property
    def tip(self) -> CommitSnapshot:
        """The last commit in the journal. Its objects are on disk."""
        return self._writer.tip

    @property
    def index(self) -> CheckIndex:
        """The checker's view of the tip."""
        return self._writer.index

    async def serve(self) -> None:
        """Land changes until cancelled. Cancellation waits for the current batch.

        Raises `OSError` if the disk fails. Submitted changes then wait for the next `serve`.
        """
        async with anyio.create_task_group() as group:
            group.start_soon(self._gate.scan_pool.serve)
            group.start_soon(self._consolidate)
            try:
                while True:
                    await self._writer.write_batch()
                    self._request_consolidation()
            except OSError as error:
                failure = error  # Raised below, since the group would wrap it.
                group.cancel_scope.cancel()
        raise failure

    def may_edit(self, author: str, path: str) -> bool:
        return self._gate.may_edit(author, path, self.index)

    async def inspect(self, change: Change) -> list[str]:
        """The gate's reasons to refuse the change now. The trunk must be serving."""
        refusal = self._gate.refusal(change, await self._gate.read(change), self.index)
        return refusal.reasons if refusal else []

    async def submit(self, change: Change) -> SubmitResult:
        """Gate the change, merge it with whatever has landed since its base, and land it."""
        report, draft, last_try = None, change.draft, False
        while not self._ledger.state.landings.find(change.id):
            if change.constraints:
                await self.holds.wait(draft.edits, change.constraints.holder)
            report = report or await self._gate.read(change)
            rebased = await self._rebase(change.draft)
            if isinstance(rebased, Conflict):
                if change.id in self._ledger.state.landings:  # It conflicts with its own copy.
                    break
                return self._gate.refusal(change, report, self.index) or rebased
            scan_pool = self._gate.scan_pool
            markers = await report.markers_after(rebased.draft, scan_pool) if report else {}
            submission = Submission(change, rebased, report, markers, last_try)
            outcome = await self._writer.land(submission)
            if not isinstance(outcome, Resubmit):
                return outcome
            draft, last_try = rebased.draft, True  # A rename may have moved it to a held path.
        return await self._writer.confirm(change)

    async def save_draft(self, name: str, draft: Draft, message: str) -> str:
        """Commit a draft to a ref of its own, even while being cancelled. Returns the commit."""
        # A collision of names is harmless: each saved draft has the last as a parent.
        valid_name = _INVALID_IN_REF.sub("-", name)[:_MAX_REF_NAME] or "-"
        ref = f"refs/coase/{self._ledger.run}/drafts/{valid_name}"
        with anyio.CancelScope(shield=True):
            async with self._saving_draft:
                commit = await to_thread.run_sync(self._save_draft, ref, draft, message)
        self._request_consolidation()
        return commit

    async def mark_green(self, commit: str) -> None:
        """Point the run's `green` ref at the last commit that passed."""
        ref = f"refs/coase/{self._ledger.run}/green"
        await to_thread.run_sync(self._repository.set_ref, ref, commit)

    def snapshot(self, commit: str) -> CommitSnapshot:
        return self.tip if commit == self.tip.commit else self._repository.snapshot(commit)

    def revert_draft(self, commit: str) -> Draft:
        """A draft on `commit` that restores its first parent."""
        after = self._repository.snapshot(commit)
        before = self._repository.snapshot(self._repository.parents(commit)[0])
        return Draft.between(after, before)

    async def _rebase(self, draft: Draft) -> Rebased | Conflict:
        if rebased := rebase_by_path(draft, self.tip):
            return rebased
        return await to_thread.run_sync(lambda: rebase(draft, self.tip), limiter=self._merge_limit)

    def _save_draft(self, ref: str, draft: Draft, message: str) -> str:
        edits = _storable(draft)
        earlier = self._repository.resolve(ref)
        if earlier and self._is_commit_of(earlier, Draft(draft.base, edits)):
            return earlier
        # The earlier draft is a second parent, so the receipt that names it stays valid.
        message = self._gate.secrets.redact(message)
        return self._repository.commit(draft.base, edits, message, ref, earlier).commit

    def _is_commit_of(self, commit: str, draft: Draft) -> bool:
        same_base = self._repository.parents(commit)[:1] == [draft.base.commit]
        return same_base and self._repository.snapshot(commit).tree == draft.fingerprint

    def _request_consolidation(self) -> None:
        if self._consolidation_due and self._repository.packs.full_generation():
            self._consolidation_due.set()

    async def _consolidate(self) -> None:
        try:
            while True:
                self._consolidation_due = anyio.Event()
                await self._consolidation_due.wait()
                await to_thread.run_sync(self._repository.consolidate)
        finally:  # The next daemon cannot tell these packs from the user's.
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(partial(self._repository.consolidate, final=True))


def _storable(draft: Draft) -> Edits:
    """The edits, without any file that would make the repository corrupt."""
    edits = {
        p: file for p, file in draft.edits.items() if not (file and fsck.rejection_reason(p, file))
    }
    obstacles = Draft(draft.base, edits).obstacles()
    return {path: file for path, file in edits.items() if path not in obstacles}
