"""A real trunk, with its repository, journal and gate."""

import contextlib
import uuid
from collections.abc import AsyncIterator, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import anyio

from coase.config.places import Places
from coase.config.settings import Settings
from coase.git.repository import Repository
from coase.git.snapshot import CommitSnapshot
from coase.journal.ledger import Ledger
from coase.journal.store import Journal
from coase.records.events import RunStarted
from coase.records.runs import Origin
from coase.trunk.change import Change, Constraints
from coase.trunk.draft import Draft
from coase.trunk.gate import Gate
from coase.trunk.trunk import Trunk
from tests.support.repositories import Contents, edits, head

RUN = "r1"
REF = f"refs/coase/{RUN}/trunk"
UNCONSTRAINED = Constraints()


@dataclass
class Rig:
    repository: Repository
    ledger: Ledger
    trunk: Trunk

    def change(
        self,
        contents: Contents,
        constraints: Constraints | None = UNCONSTRAINED,
        base: CommitSnapshot | None = None,
    ) -> Change:
        draft = Draft(base or self.trunk.tip).changed(edits(contents))
        return Change(uuid.uuid4().hex, "task", draft, "Change", "a/model", constraints)

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as group:
            group.start_soon(self.trunk.serve)
            yield
            group.cancel_scope.cancel()


@contextlib.contextmanager
def open_rig(
    root: Path, settings: Settings | None = None, secrets: Collection[str] = ()
) -> Iterator[Rig]:
    """Open the repository's run as a new daemon would. The first time, start it at HEAD."""
    repository = Repository(root)
    with Journal(Places.around(root).journal) as journal:
        ledger = Ledger(journal, RUN)
        if not ledger.state.base:
            base = head(repository).commit
            ledger.record(RunStarted(origin=Origin(branch="main", head=base, base=base)))
        gate = Gate(settings or Settings(), secrets)
        yield Rig(repository, ledger, Trunk(repository, ledger, gate))
