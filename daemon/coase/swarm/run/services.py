"""The parts of a run that call no model, and so also work on a run that has stopped."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
import anyio.to_thread

from coase.api.unsaved import Unsaved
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


class RunServices:
    def __init__(
        self, repo: Repository, ledger: Ledger, config: RunConfig, trunk: Trunk, checks: Checks
    ) -> None:
        settings = config.settings
        self.trunk = trunk
        self.checks = checks
        checks.is_from_agent = lambda command: command != ledger.state.configuration.verify
        self.branch = RunBranch(repo, trunk, ledger)
        self.branch.unsaved = Unsaved(config.places)
        self.attempt_closer = AttemptCloser(ledger, trunk)
        self.megafiles = Megafiles(
            ledger, trunk, settings.check.megafile_lines, settings.budget.max_splits
        )
        self.undoer = Undoer(ledger, trunk)
        self.breakages = Breakages(ledger, self.undoer, settings.budget.breakage_minutes)
        bisector = Bisector(ledger.state, repo, checks)
        verifier = Verifier(ledger, trunk, checks, bisector, self.undoer, self.breakages)
        self.verifier = ControlLoop(ledger, verifier.reconcile_state)
        guide_store = (
            TrunkGuideStore(trunk, settings.guide.path)
            if settings.guide.commit
            else LocalGuideStore(config.places.state / "guide")
        )
        self.guide = Guide(guide_store, settings.guide.lines)


@asynccontextmanager
async def open_services(
    repo: Repository, ledger: Ledger, config: RunConfig, checks: Checks
) -> AsyncIterator[RunServices]:
    """The trunk lands changes for as long as this is open."""
    gate = Gate(config.settings, config.secrets, ledger.state.exam.is_published)
    trunk = await anyio.to_thread.run_sync(Trunk, repo, ledger, gate)
    services = RunServices(repo, ledger, config, trunk, checks)
    async with anyio.create_task_group() as group:
        group.start_soon(trunk.serve)
        await services.branch.open()
        await trunk.mark_green(ledger.state.green)
        yield services
        group.cancel_scope.cancel()
