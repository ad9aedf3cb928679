"""Flags and holds files that are too large or often in conflict, and opens tasks to split them."""

import contextlib
import itertools
from pathlib import PurePosixPath

import anyio

from coase.agents.agent import Agent
from coase.agents.reading import text_at
from coase.agents.tools import RepoPath, ToolError
from coase.design.markers import MegafileFlag
from coase.journal.ledger import Ledger
from coase.journal.progress import TaskProgress
from coase.records import events as e
from coase.records.errors import CoaseError
from coase.records.files import File
from coase.records.findings import Code
from coase.records.tasks import ROOT, SplitFile, Task
from coase.swarm.coordination.limits import TaskLimit
from coase.swarm.prompts.rendering import render
from coase.swarm.roles.decomposer import DECOMPOSER
from coase.swarm.roles.registry import role_of
from coase.trunk.change import Change
from coase.trunk.draft import Draft
from coase.trunk.parsing import with_megafile_flag, without_megafile_flag
from coase.trunk.staging import filter_of
from coase.trunk.trunk import Trunk

_HOLD_SECONDS = 20 * 60
_CONFLICTS_TO_SPLIT = 3
_MIN_SHARE_OF_LIMIT = 0.1  # Splitting a shorter file does not stop conflicts in it.


class Megafiles:
    def __init__(self, ledger: Ledger, trunk: Trunk, limit: int, max_splits: int) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._trunk = trunk
        self._limit = limit
        self._split_limit = TaskLimit(ledger, SplitFile, "budget.max_splits", max_splits)
        self._flagging = anyio.Lock()
        self._measured = 0  # The number of landings measured so far.
        self._unflagged: set[tuple[str, int]] = set()

    async def flag_megafile(self, agent: Agent, path: RepoPath, reason: str) -> str:
        """Have a file that does too many jobs, or that many tasks edit, split by someone else.

        Changes to it wait until then, yours too, and are carried over. Go on with your task.
        """
        text_at(Draft(self._trunk.tip), path)  # Raises unless it is a text file on the trunk.
        try:
            return await self.flag(path, reason, by_user=False)
        except CoaseError as error:
            raise ToolError(str(error)) from None

    async def flag(self, path: str, reason: str, *, by_user: bool = True) -> str:
        async with self._flagging:
            if splitting := [each for each in self._splits(path) if each.unfinished]:
                return f"`{splitting[0].id}` is already splitting {path}."
            return await self._open_split(path, reason, by_user=by_user)

    async def reconcile_state(self) -> None:
        for progress in list(self._state.tasks.values()):
            if isinstance(split := progress.task.trigger, SplitFile) and not progress.unfinished:
                attempt = progress.id, len(progress.receipts)
                if attempt not in self._unflagged:
                    await self._unflag(progress, split.path)
                    self._unflagged.add(attempt)
        async with self._flagging:
            for path in self._measure():
                works_alone = role_of(self._state.tasks[ROOT].task).works_alone
                if not works_alone and (reason := self._reason_to_split(path)):
                    with contextlib.suppress(CoaseError):  # It cannot be flagged, or not now.
                        self._ledger.record(e.Noticed(text=await self._open_split(path, reason)))

    async def _open_split(self, path: str, reason: str, *, by_user: bool = False) -> str:
        if not by_user and (refusal := self._split_limit.refusal(f"{path} is not split")):
            raise CoaseError(refusal)
        id = self._state.tasks.unused_id(f"split-{PurePosixPath(path).stem}")
        await self._add_flag(id, path, reason)
        task = Task(
            id=id,
            parent=ROOT,
            role=DECOMPOSER.name,
            title=f"Split {path}",
            brief=render("split", path=path, reason=reason, limit=self._limit),
            scope=("**",),
            trigger=SplitFile(path=path),
        )
        self._ledger.record(e.TaskOpened(task=task))
        return f"{path} is flagged, and `{id}` will split it."

    async def _add_flag(self, holder: str, path: str, reason: str) -> None:
        tip = self._trunk.tip
        if not (file := tip.file(path)):
            raise CoaseError(f"There is no file {path} on the run's branch.")
        if name := filter_of(Draft(tip), path):
            raise CoaseError(
                f"{path} is stored through git's `{name}` filter, so it cannot be split."
            )
        has_flag = self._flag_in(path)
        flagged = file.content if has_flag else with_megafile_flag(path, file.content, reason)
        if flagged is None:
            raise CoaseError(f"{path} cannot hold a comment, so it cannot be flagged.")
        if not self._trunk.holds.take(holder, [path], "it is being split", _HOLD_SECONDS):
            raise CoaseError(f"{path} is being merged just now. Flag it a little later.")
        draft = Draft(tip).changed({path: File(flagged, file.mode)})
        message = f"Flag {path} as a megafile"
        await self._trunk.submit(Change(f"flag:{holder}", holder, draft, message, kind="flag"))

    async def _unflag(self, split: TaskProgress, path: str) -> None:
        """Remove the flag, however the split ended, and then release the waiting changes."""
        tip = self._trunk.tip
        if split is self._splits(path)[-1] and self._flag_in(path) and (file := tip.file(path)):
            unflagged = File(without_megafile_flag(path, file.content), file.mode)
            draft = Draft(tip).changed({path: unflagged})
            id = f"unflag:{split.id}.{len(split.receipts)}"
            message = f"Lift the megafile flag of {path}"
            await self._trunk.submit(Change(id, split.id, draft, message, kind="unflag"))
        self._trunk.holds.release(split.id)

    def _measure(self) -> list[str]:
        """Record the sizes of the files changed since the last call, and return their paths."""
        landings = self._state.landings
        recent = itertools.islice(landings.latest_first(), len(landings) - self._measured)
        paths = list({path: None for landing in recent for path in landing.changed})
        self._measured = len(landings)
        sizes = {path: _count_lines(self._trunk.tip.file(path)) for path in paths}
        known = self._state.sizes
        if resized := {path: size for path, size in sizes.items() if known.get(path, 0) != size}:
            self._ledger.record(e.FilesMeasured(lines=resized))
        return paths

    def _reason_to_split(self, path: str) -> str | None:
        """Why to split a file, if at all. Its size or flag from before the run is no reason."""
        size, collisions = self._state.sizes.get(path, 0), self._state.collisions[path]
        flag = self._flag_in(path)
        too_long = any(each.code is Code.MEGAFILE for each in self._trunk.index.findings(path))
        contended = collisions >= _CONFLICTS_TO_SPLIT and size >= self._limit * _MIN_SHARE_OF_LIMIT
        if not (flag or too_long or contended) or self._splits(path):
            return None
        original = self._trunk.snapshot(self._state.base).file(path)
        if flag and not (original and b"@megafile" in original.content):
            return flag.reason
        if too_long and _count_lines(original) <= self._limit:
            return f"it has grown to {size:,} lines"
        return f"changes have collided in it {collisions} times" if contended else None

    def _flag_in(self, path: str) -> MegafileFlag | None:
        markers = self._trunk.index.markers(path)
        return next((each for each in markers if isinstance(each, MegafileFlag)), None)

    def _splits(self, path: str) -> list[TaskProgress]:
        return self._state.tasks.triggered_by(SplitFile(path=path))


def _count_lines(file: File | None) -> int:
    return file.content.count(b"\n") if file and b"\0" not in file.content[:8000] else 0
