"""A file that attracts every edit is flagged, held, and split by an agent from outside."""

import contextlib
import itertools
from pathlib import PurePosixPath

import anyio

from coase.agents.agent import Agent
from coase.agents.reading import text_at
from coase.agents.tools import RepoPath, ToolError
from coase.design.marker_edits import with_megafile_flag, without_megafile_flag
from coase.design.markers import MegafileFlag
from coase.journal.ledger import Ledger
from coase.journal.progress import TaskProgress
from coase.records import events as e
from coase.records.errors import CoaseError
from coase.records.files import File
from coase.records.findings import Code
from coase.records.tasks import ROOT, SplitFile, Task
from coase.swarm.prompts.rendering import render
from coase.swarm.roles.decomposer import DECOMPOSER
from coase.swarm.roles.registry import role_of
from coase.trunk.change import Change
from coase.trunk.draft import Draft
from coase.trunk.trunk import Trunk

_HOLD_SECONDS = 20 * 60
_COLLISIONS = 3
_WORTH_SPLITTING = (
    0.1  # Of the limit. Agents collide in a short file too, and splitting is no cure.
)


class Megafiles:
    def __init__(self, ledger: Ledger, trunk: Trunk, limit: int) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._trunk = trunk
        self._limit = limit
        self._flagging = anyio.Lock()
        self._measured = 0  # How many landings have been looked at.
        self._lifted: set[tuple[str, int]] = set()

    async def flag_megafile(self, agent: Agent, path: RepoPath, reason: str) -> str:
        """Have a file that does too many jobs, or that many tasks edit, split by someone else.

        Changes to it wait until then, yours too, and are carried over. Go on with your task.
        """
        text_at(Draft(self._trunk.tip), path)  # Raises unless it is a text file on the trunk.
        try:
            return await self.flag(path, reason)
        except CoaseError as error:
            raise ToolError(str(error)) from None

    async def flag(self, path: str, reason: str) -> str:
        async with self._flagging:
            if splitting := [each for each in self._splits(path) if each.unfinished]:
                return f"`{splitting[0].id}` is already splitting {path}."
            return await self._open_split(path, reason)

    async def reconcile_state(self) -> None:
        for progress in list(self._state.tasks.values()):
            if isinstance(split := progress.task.trigger, SplitFile) and not progress.unfinished:
                attempt = progress.id, len(progress.receipts)
                if attempt not in self._lifted:
                    await self._lift(progress, split.path)
                    self._lifted.add(attempt)
        async with self._flagging:
            for path in self._measure():
                if (reason := self._grounds(path)) and not role_of(
                    self._state.tasks[ROOT].task
                ).works_alone:
                    with contextlib.suppress(CoaseError):  # It can hold no comment, or is held.
                        self._ledger.record(e.Noticed(text=await self._open_split(path, reason)))

    async def _open_split(self, path: str, reason: str) -> str:
        id = self._state.tasks.unused_id(f"split-{PurePosixPath(path).stem}")
        await self._mark(id, path, reason)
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

    async def _mark(self, holder: str, path: str, reason: str) -> None:
        tip = self._trunk.tip
        if not (file := tip.file(path)):
            raise CoaseError(f"There is no file {path} on the run's branch.")
        flagged = (
            file.content if self._flag_in(path) else with_megafile_flag(path, file.content, reason)
        )
        if flagged is None:
            raise CoaseError(f"{path} cannot hold a comment, so it cannot be flagged.")
        if not self._trunk.holds.take(holder, [path], "it is being split", _HOLD_SECONDS):
            raise CoaseError(f"{path} is being merged just now. Flag it a little later.")
        draft = Draft(tip).changed({path: File(flagged, file.mode)})
        await self._trunk.submit(
            Change(f"flag:{holder}", holder, draft, f"Flag {path} as a megafile", kind="flag")
        )

    async def _lift(self, split: TaskProgress, path: str) -> None:
        """However the split ended, the flag goes before the changes that waited are let in."""
        tip = self._trunk.tip
        if split is self._splits(path)[-1] and self._flag_in(path) and (file := tip.file(path)):
            draft = Draft(tip).changed(
                {path: File(without_megafile_flag(path, file.content), file.mode)}
            )
            id = f"unflag:{split.id}.{len(split.receipts)}"
            await self._trunk.submit(
                Change(id, split.id, draft, f"Lift the megafile flag of {path}", kind="unflag")
            )
        self._trunk.holds.release(split.id)

    def _measure(self) -> list[str]:
        """The files changed since the last look. Their sizes go on record."""
        landings = self._state.landings
        fresh = itertools.islice(landings.latest_first(), len(landings) - self._measured)
        paths = list({path: None for landing in fresh for path in landing.changed})
        self._measured = len(landings)
        sizes = {path: _lines(self._trunk.tip.file(path)) for path in paths}
        if news := {
            path: size for path, size in sizes.items() if self._state.sizes.get(path, 0) != size
        }:
            self._ledger.record(e.FilesMeasured(lines=news))
        return paths

    def _grounds(self, path: str) -> str | None:
        """A file that was large or flagged before the run is the user's to deal with."""
        size, collisions = self._state.sizes.get(path, 0), self._state.collisions[path]
        flag = self._flag_in(path)
        too_long = any(each.code is Code.MEGAFILE for each in self._trunk.index.findings(path))
        contended = collisions >= _COLLISIONS and size >= self._limit * _WORTH_SPLITTING
        if not (flag or too_long or contended) or self._splits(path):
            return None
        original = self._trunk.snapshot(self._state.base).file(path)
        if flag and not (original and b"@megafile" in original.content):
            return flag.reason
        if too_long and _lines(original) <= self._limit:
            return f"it has grown to {size:,} lines"
        return f"changes have collided in it {collisions} times" if contended else None

    def _flag_in(self, path: str) -> MegafileFlag | None:
        return next(
            (each for each in self._trunk.index.markers(path) if isinstance(each, MegafileFlag)),
            None,
        )

    def _splits(self, path: str) -> list[TaskProgress]:
        return self._state.tasks.triggered_by(SplitFile(path=path))


def _lines(file: File | None) -> int:
    return file.content.count(b"\n") if file and b"\0" not in file.content[:8000] else 0
