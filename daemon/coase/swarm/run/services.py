"""The parts of a run that call no model, and so also work on a run that has stopped."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio
import anyio.to_thread

from coase.checkouts.pool import Pool
from coase.delivery.branch import RunBranch
from coase.git.repository import Repository
from coase.journal.ledger import Ledger
from coase.swarm.control_loop import ControlLoop
from coase.swarm.coordination.guide import Guide, LocalGuideStore, TrunkGuideStore
from coase.swarm.coordination.megafiles import Megafiles
from coase.swarm.run.attempt_closer import AttemptCloser
from coase.swarm.run.config import RunConfig
from coase.swarm.verifying.bisection import Bisector
from coase.swarm.verifying.breakages import Breakages
from coase.swarm.verifying.checks import Checks
from coase.swarm.verifying.undoer import Undoer
from coase.swarm.verifying.verifier import Verifier
from coase.trunk.gate import Gate
from coase.trunk.trunk import Trunk


@dataclass(frozen=True)
class RunServices:
    trunk: Trunk
    branch: RunBranch
    pool: Pool
    checks: Checks
    guide: Guide
    attempt_closer: AttemptCloser
    undoer: Undoer
    breakages: Breakages
    megafiles: Megafiles
    verifier: ControlLoop


@asynccontextmanager
async def open_services(
    repository: Repository, ledger: Ledger, config: RunConfig, pool: Pool, checks: Checks
) -> AsyncIterator[RunServices]:
    """The trunk lands changes for as long as this is open."""
    settings = config.settings
    gate = Gate(settings, config.secrets)
    trunk = await anyio.to_thread.run_sync(Trunk, repository, ledger, gate)
    undoer = Undoer(ledger, trunk)
    breakages = Breakages(ledger, undoer, settings.budget.breakage_minutes)
    bisector = Bisector(ledger.state, repository, checks)
    verifier = Verifier(ledger, trunk, checks, bisector, undoer, breakages)
    guide_store = (
        TrunkGuideStore(trunk, settings.guide.path)
        if settings.guide.commit
        else LocalGuideStore(config.places.state / "guide")
    )
    services = RunServices(
        trunk=trunk,
        branch=RunBranch(repository, trunk, ledger),
        pool=pool,
        checks=checks,
        guide=Guide(guide_store, settings.guide.lines),
        attempt_closer=AttemptCloser(ledger, trunk),
        undoer=undoer,
        breakages=breakages,
        megafiles=Megafiles(ledger, trunk, settings.check.megafile_lines),
        verifier=ControlLoop(ledger, verifier.reconcile_state),
    )
    async with anyio.create_task_group() as group:
        group.start_soon(trunk.serve)
        await services.branch.open()
        await trunk.mark_green(ledger.state.green)
        yield services
        group.cancel_scope.cancel()
