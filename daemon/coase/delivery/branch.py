"""The branch `coase/RUN`, which follows the trunk and brings the user's commits to it."""

import time
from collections.abc import Iterable
from contextlib import suppress

import anyio
from anyio import to_thread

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
from coase.records.text import short_list
from coase.trunk.change import Change
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Conflict
from coase.trunk.trunk import Trunk

_REASON = "coase: follow the run"
_POLL_SECONDS = 1.0  # Nothing announces a user's commit, or the end of their edit.
_SHORTEST_REST, _LONGEST_REST = 0.25, 5.0
_REST_FACTOR = 4  # Resting this many times as long as an update took leaves git free for the user.


class RunBranch:
    def __init__(self, repository: Repository, trunk: Trunk, ledger: Ledger) -> None:
        self.unsaved: Iterable[str] = ()
        """Paths with changes that an editor has not saved."""
        self._repository = repository
        self._trunk = trunk
        self._ledger = ledger
        self._name = ledger.state.branch
        self._ref = BRANCHES + self._name
        self._home = UserWorktree(repository.root)
        self._updating = anyio.Lock()
        self._on_trunk: str | None = None  # Where the branch was last known to be on the trunk.
        self._said: set[str] = set()

    async def open(self) -> None:
        """Create the branch if it is missing. Under `--here`, the first time, check it out."""
        state = self._ledger.state
        await to_thread.run_sync(self._home.recover)
        if await self._position():
            return
        if state.start.here and not (state.resumptions or state.landings):
            if not (blocked := await to_thread.run_sync(self._check_out)):
                return
            self._tell(
                f"{self._name} was not checked out: {blocked.reason}. The run goes on; "
                f"`git switch {self._name}` shows its work."
            )
        if blocked := await to_thread.run_sync(self._set, None, self._trunk.tip.commit):
            self._report(blocked)

    async def follow(self) -> None:
        """Keep up with the trunk until cancelled. Many landings share one update."""
        while True:
            began, tip = time.monotonic(), self._trunk.tip.commit
            await self.catch_up()
            rest = _REST_FACTOR * (time.monotonic() - began)
            await anyio.sleep(min(max(rest, _SHORTEST_REST), _LONGEST_REST))
            with anyio.move_on_after(_POLL_SECONDS):
                while self._trunk.tip.commit == tip:
                    await self._ledger.next_change()

    async def catch_up(self) -> bool:
        """Try once to bring the branch to the tip, and say whether it is there.

        The trunk must be serving, since the user may have committed.
        """
        async with self._updating:
            try:
                blocked = await self._update()
            except (CoaseError, OSError) as error:
                blocked = Blocked(str(error).removesuffix("."))
            if blocked:
                self._report(blocked)
            else:
                self._said.clear()
            return not blocked

    async def _update(self) -> Blocked | None:
        if blocked := await to_thread.run_sync(self._home.recover):
            return blocked
        position = await self._position()
        if position and position not in (self._on_trunk, self._trunk.tip.commit):
            await self._merge_commits_up_to(position)
        self._on_trunk, tip = position, self._trunk.tip.commit
        if position == tip:
            return None
        await self._ledger.sync()  # After a power cut the branch must not be ahead of the journal.
        blocked = await to_thread.run_sync(self._advance, position, tip, frozenset(self.unsaved))
        if not blocked:
            self._on_trunk = tip
        elif await self._position() != position:  # The user committed in that very moment.
            return await self._update()
        return blocked

    async def _position(self) -> str | None:
        return await to_thread.run_sync(self._repository.resolve, self._ref)

    async def _merge_commits_up_to(self, commit: str) -> None:
        found = await to_thread.run_sync(self._users_change, commit, self._trunk.tip.commit)
        if not found:
            return
        draft, message = found
        overruled: set[str] = set()
        while True:
            change = Change(f"{USER}:{commit}", USER, draft, message, merge_parent=commit)
            if not isinstance(outcome := await self._trunk.submit(change), Conflict):
                break
            overruled.update(clash.path for clash in outcome.clashes)
            draft = await to_thread.run_sync(resolve_preferring_draft, self._home.git, outcome)
        if overruled:
            self._tell(
                f"Your commit {commit[:8]} and the run both changed {short_list(overruled)}. "
                "Where they clashed, your version was kept."
            )

    def _users_change(self, commit: str, tip: str) -> tuple[Draft, str] | None:
        fork = self._repository.merge_base(commit, tip)
        if fork == commit:
            return None
        if fork is None:
            raise CoaseError("it shares no history with the run. Rename it, and it is made anew")
        base = self._repository.snapshot(fork)
        edits = self._repository.snapshot(commit).edits_since(base)
        subject = self._home.git("log", "-1", "--no-show-signature", "--format=%s", commit, "--")
        return Draft(base, edits), f'Merge "{subject}"'

    def _advance(self, old: str | None, new: str, unsaved: frozenset[str]) -> Blocked | None:
        with self._home.locked():
            worktrees_on = self._home.worktrees_on(self._ref)
            if not (old and worktrees_on):
                return self._set(old, new)
            if len(worktrees_on) > 1:
                roots = short_list([str(each.root) for each in worktrees_on])
                return Blocked(f"it is checked out more than once, in {roots}")
            [worktree] = worktrees_on
            move = Move(_REASON, (self._ref, self._ref), (old, new), (old, new), (old, new))
            if worktree is self._home:
                return worktree.move(move, unsaved)
            return worktree.recover() or worktree.move(move)

    def _set(self, old: str | None, new: str) -> Blocked | None:
        """Move only the ref, and only from `old`, so that no commit of the user's is dropped."""
        try:
            self._home.git("update-ref", "-m", _REASON, self._ref, new, old or "")
        except GitError as error:
            return Blocked(str(error).removesuffix("."))
        return None

    def _check_out(self) -> Blocked | None:
        """No file changes: the base has what was included, and the rest stays uncommitted."""
        origin = self._ledger.state.start.origin
        start = BRANCHES + origin.branch if origin.branch else "HEAD"
        if self._home.head != start or self._repository.resolve("HEAD") != origin.head:
            return Blocked("HEAD has moved since the run began")
        move = Move(
            # In these words, `git switch -` finds the way back.
            f"checkout: moving from {origin.branch or origin.head} to {self._name}",
            head=(start, self._ref),
            commit=(None, origin.base),
            index=(origin.head or EMPTY_TREE, origin.base),
            files=(origin.base, origin.base),
            kept=staged_versions(self._repository, origin),
        )
        return self._home.move(move)

    def _report(self, blocked: Blocked) -> None:
        causes = blocked.paths or {blocked.reason}
        if causes - self._said:
            self._said |= causes
            mend = (
                " Save and commit them, or undo them, and it catches up." if blocked.paths else ""
            )
            self._tell(f"{self._name} is behind the run: {blocked.reason}.{mend}")

    def _tell(self, text: str) -> None:
        with suppress(OSError):  # A full disk is for the trunk to report.
            self._ledger.record(Noticed(text=text))
