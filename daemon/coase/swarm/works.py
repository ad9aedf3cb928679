"""The parts of a run that call no model, and so can serve a run that has ended too."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio
import anyio.to_thread

from coase.git.repository import Repository
from coase.journal.ledger import Ledger
from coase.swarm.coordination.megafiles import Megafiles
from coase.swarm.duties import Duty
from coase.swarm.endings import Endings
from coase.swarm.footing import Footing
from coase.swarm.verifying.blame import Blame
from coase.swarm.verifying.breakages import Breakages
from coase.swarm.verifying.checks import Checks
from coase.swarm.verifying.undoing import Undoing
from coase.swarm.verifying.verifier import Verifier
from coase.trunk.gate import Gate
from coase.trunk.trunk import Trunk
from coase.trunk.view.branch import Branch


@dataclass(frozen=True)
class Works:
    trunk: Trunk
    branch: Branch
    endings: Endings
    undoing: Undoing
    breakages: Breakages
    megafiles: Megafiles
    verifier: Duty


@asynccontextmanager
async def open_works(
    repository: Repository, ledger: Ledger, footing: Footing, checks: Checks
) -> AsyncIterator[Works]:
    """The trunk lands changes for as long as this is open."""
    settings = footing.settings
    trunk = await anyio.to_thread.run_sync(
        Trunk, repository, ledger, Gate(settings, footing.secrets)
    )
    undoing = Undoing(ledger, trunk)
    breakages = Breakages(ledger, undoing, settings.budget.breakage_minutes)
    blame = Blame(ledger.state, repository, checks)
    works = Works(
        trunk=trunk,
        branch=Branch(repository, trunk, ledger),
        endings=Endings(ledger, trunk),
        undoing=undoing,
        breakages=breakages,
        megafiles=Megafiles(ledger, trunk, settings.check.megafile_lines),
        verifier=Duty(ledger, Verifier(ledger, trunk, checks, blame, undoing, breakages).tend),
    )
    async with anyio.create_task_group() as group:
        group.start_soon(trunk.serve)
        await works.branch.open()
        await trunk.mark_green(ledger.state.green)
        yield works
        group.cancel_scope.cancel()
