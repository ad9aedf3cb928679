"""Keeps the branch `coase/RUN` at the trunk's tip, and lands the user's changes to it."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import anyio
from anyio import to_thread

from coase.delivery.branch_commits import BranchCommits, BranchEdit, cherry_pick
from coase.delivery.conflicts import resolve_preferring_draft
from coase.delivery.move_process import Move
from coase.delivery.origin import BRANCHES, staged_versions
from coase.delivery.worktree import Blocked, UserWorktree
from coase.git.porcelain import EMPTY_TREE, GitError
from coase.git.repository import Repository
from coase.journal.ledger import Ledger
from coase.records.errors import CoaseError
from coase.records.events import Noticed
from coase.records.runs import USER
from coase.records.text import count, short_list
from coase.trunk.change import Change
from coase.trunk.outcomes import Conflict
from coase.trunk.trunk import Trunk

_REFLOG_MESSAGE = "coase: follow the run"
_POLL_SECONDS = 1.0  # No event tells us that the user has committed or undone an edit.
_MIN_PAUSE, _MAX_PAUSE = 0.25, 5.0
_PAUSE_FACTOR = 4  # Pausing this many times as long as an update took leaves git free for the user.


class RunBranch:
    def __init__(self, repository: Repository, trunk: Trunk, ledger: Ledger) -> None:
        self.unsaved: Iterable[str] = ()
        """Paths with changes that an editor has not saved."""
        self._repository = repository
        self._trunk = trunk
        self._ledger = ledger
        self._name = ledger.state.branch
        self._ref = BRANCHES + self._name
        self._worktree = UserWorktree(repository.root)
        self._updating = anyio.Lock()
        self._last_merged: str | None = None  # The branch's last position that the trunk has.
        self._reported: set[str] = set()

    async def open(self) -> None:
        """Create the branch if it is missing, and check it out if a new run has `--here`."""
        state = self._ledger.state
        await to_thread.run_sync(self._worktree.recover)
        if await self._position():
            return
        if state.start.here and not (state.resumptions or state.landings):
            if not (blocked := await to_thread.run_sync(self._check_out)):
                return
            self._notify(
                f"{self._name} was not checked out: {blocked.reason}. The run goes on; "
                f"`git switch {self._name}` shows its work."
            )
        if blocked := await to_thread.run_sync(self._move_ref, None, self._trunk.tip.commit):
            self._report_blocked(blocked)

    async def follow(self) -> None:
        """Keep up with the trunk until cancelled. Many landings share one update."""
        while True:
            started, tip = time.monotonic(), self._trunk.tip.commit
            await self.catch_up()
            pause = _PAUSE_FACTOR * (time.monotonic() - started)
            await anyio.sleep(min(max(pause, _MIN_PAUSE), _MAX_PAUSE))
            with anyio.move_on_after(_POLL_SECONDS):
                while self._trunk.tip.commit == tip:
                    await self._ledger.next_change()

    async def catch_up(self) -> bool:
        """Try once to move the branch to the tip, and return whether it is there.

        The trunk must be running, since the user may have commits to merge.
        """
        async with self._updating:
            try:
                blocked = await self._update()
            except (CoaseError, OSError) as error:
                blocked = Blocked(str(error).removesuffix("."))
            if blocked:
                self._report_blocked(blocked)
            else:
                self._reported.clear()
            return not blocked

    async def _update(self) -> Blocked | None:
        if blocked := await to_thread.run_sync(self._worktree.recover):
            return blocked
        position = await self._position()
        if position and position not in (self._last_merged, self._trunk.tip.commit):
            await self._follow_user(position)
        self._last_merged, tip = position, self._trunk.tip.commit
        if position == tip:
            return None
        await self._ledger.sync()  # After a power cut the branch must not be ahead of the journal.
        blocked = await to_thread.run_sync(self._advance, position, tip, frozenset(self.unsaved))
        if not blocked:
            self._last_merged = tip
        elif await self._position() != position:  # The user committed meanwhile.
            return await self._update()
        return blocked

    async def _position(self) -> str | None:
        return await to_thread.run_sync(self._repository.resolve, self._ref)

    async def _follow_user(self, position: str) -> None:
        """Merge the commits that the user has added, and undo those that they have dropped."""
        tip = self._trunk.tip.commit
        fork = await to_thread.run_sync(self._repository.merge_base, position, tip)
        if fork is None:
            raise CoaseError("it shares no history with the run. Rename it to get a new one")
        commits = BranchCommits(self._repository, self._ledger.state, position)
        edits = await to_thread.run_sync(commits.edits_for, tip)
        for edit in edits:
            await self._land(edit, await to_thread.run_sync(commits.subject, edit.commit))
        discarded = await to_thread.run_sync(lambda: commits.discarded)
        if dropped := [each.commit for each in reversed(edits) if each.commit in discarded]:
            self._notify(
                f"You dropped {count(len(dropped), 'commit')} of yours from {self._name}, so the "
                f"run has too. To undo that: {cherry_pick(self._repository, dropped)}."
            )
        if fork == position and await self._has_lost_agent_work(position):
            self._notify(
                f"{self._name} was reset, but the run's own commits come back. To have their work "
                "changed, use `coase say`, or commit the change yourself."
            )

    async def _land(self, edit: BranchEdit, subject: str) -> None:
        change = Change(
            edit.change,
            USER,
            edit.draft,
            f'{"Drop" if edit.dropped else "Merge"} "{subject}"',
            merge_parent=None if edit.undoes else edit.commit,
            kind="user",
            undoes=edit.undoes,
        )
        conflicted: set[str] = set()
        while isinstance(outcome := await self._trunk.submit(change), Conflict):
            conflicted.update(clash.path for clash in outcome.clashes)
            draft = await to_thread.run_sync(resolve_preferring_draft, self._worktree.git, outcome)
            change = replace(change, draft=draft)
        if conflicted:
            self._notify(
                f"Your commit {edit.commit[:8]} and the run both changed {short_list(conflicted)}. "
                f"Where they clashed, your {'earlier ' if edit.dropped else ''}version was kept."
            )

    async def _has_lost_agent_work(self, position: str) -> bool:
        """Whether the branch has gone back over a commit that was not the user's."""
        if not self._last_merged:
            return False
        span = f"{position}..{self._last_merged}"
        lost = set((await to_thread.run_sync(self._worktree.git, "rev-list", span, "--")).split())
        landings = self._ledger.state.landings.latest_first()
        return any(each.commit in lost and each.changed and each.task != USER for each in landings)

    def _advance(self, old: str | None, new: str, unsaved: frozenset[str]) -> Blocked | None:
        with self._worktree.locked():
            worktrees = self._worktree.worktrees_on(self._ref)
            if not (old and worktrees):
                return self._move_ref(old, new)
            if len(worktrees) > 1:
                roots = short_list([str(each.root) for each in worktrees])
                return Blocked(f"it is checked out more than once, in {roots}")
            [worktree] = worktrees
            move = Move(_REFLOG_MESSAGE, (self._ref, self._ref), (old, new), (old, new), (old, new))
            if worktree is self._worktree:
                return worktree.move(move, unsaved)
            return worktree.recover() or worktree.move(move)

    def _move_ref(self, old: str | None, new: str) -> Blocked | None:
        """Move only the ref, and only from `old`, so that no commit of the user's is dropped."""
        try:
            self._worktree.git("update-ref", "-m", _REFLOG_MESSAGE, self._ref, new, old or "")
        except GitError as error:
            return Blocked(str(error).removesuffix("."))
        return None

    def _check_out(self) -> Blocked | None:
        """Switch to the branch without changing any file.

        The base has the included changes, and the others stay uncommitted.
        """
        origin = self._ledger.state.start.origin
        start = BRANCHES + origin.branch if origin.branch else "HEAD"
        if self._worktree.head != start or self._repository.resolve("HEAD") != origin.head:
            return Blocked("HEAD has moved since the run began")
        move = Move(
            # `git switch -` looks for these exact words in the reflog.
            f"checkout: moving from {origin.branch or origin.head} to {self._name}",
            head=(start, self._ref),
            commit=(None, origin.base),
            index=(origin.head or EMPTY_TREE, origin.base),
            files=(origin.base, origin.base),
            kept=staged_versions(self._repository, origin),
        )
        return self._worktree.move(move)

    def _report_blocked(self, blocked: Blocked) -> None:
        """Tell the user why the branch is behind, once for each cause."""
        causes = blocked.paths or {blocked.reason}
        if causes - self._reported:
            self._reported |= causes
            advice = (
                " Save and commit them, or undo them, and it catches up." if blocked.paths else ""
            )
            self._notify(f"{self._name} is behind the run: {blocked.reason}.{advice}")

    def _notify(self, text: str) -> None:
        with suppress(OSError):  # The trunk reports a full disk.
            self._ledger.record(Noticed(text=text))
