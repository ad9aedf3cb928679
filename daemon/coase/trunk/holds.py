"""Holds, which reserve paths for one holder's changes for a limited time."""

from collections.abc import Collection

import anyio

from coase.journal.ledger import Ledger
from coase.records.events import HoldReleased, HoldTaken


class Holds:
    """A run's holds. Being journalled and on the run's clock, they survive a pause or a crash."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def take(self, holder: str, paths: Collection[str], reason: str, seconds: float) -> bool:
        """Hold all the paths, or none if another holder has one. Replaces any earlier hold."""
        if self.blocking(paths, holder):
            return False
        deadline = self._ledger.clock + seconds
        hold = HoldTaken(holder=holder, paths=tuple(paths), reason=reason, deadline=deadline)
        self._ledger.record(hold)
        return True

    def release(self, holder: str) -> None:
        if holder in self._ledger.state.holds:
            self._ledger.record(HoldReleased(holder=holder))

    def blocking(self, paths: Collection[str], holder: str | None) -> HoldTaken | None:
        """Another holder's hold on any of the paths."""
        for hold in self._ledger.state.holds.values():
            applies = hold.holder != holder and hold.deadline > self._ledger.clock
            if applies and any(path in paths for path in hold.paths):
                return hold
        return None

    async def wait(self, paths: Collection[str], holder: str | None) -> None:
        """Return once no other holder has any of the paths."""
        while hold := self.blocking(paths, holder):
            # While the run's clock is paused, only a new journal event can end the wait.
            running = self._ledger.state.phase == "running"
            with anyio.move_on_after(hold.deadline - self._ledger.clock if running else None):
                await self._ledger.next_change()
