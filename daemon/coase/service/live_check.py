"""Makes one real exchange with each model, for `coase doctor --live`. It is no part of any run."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from coase.agents.harness.catalog import locate_harness
from coase.agents.probe import Probe, probe_model
from coase.checkouts.pool import Pool
from coase.config.places import Places
from coase.config.settings import RunSettings, Settings, is_harness
from coase.git.porcelain import Git
from coase.git.repository import Repository
from coase.journal.ledger import Ledger
from coase.journal.store import Journal
from coase.models.budget import BudgetGuard
from coase.models.client import ModelClient
from coase.models.errors import (
    BudgetSpentError,
    ContextOverflowError,
    OutputLimitError,
    RequestError,
)
from coase.records.errors import CoaseError
from coase.records.runs import Caller
from coase.swarm.run.config import RunConfig
from coase.trunk.draft import Draft

_TIMEOUT_SECONDS = 300
_MAX_TRIES = 2


@dataclass
class Exchange:
    model: str
    problem: str | None = None
    repeated_result: bool = False
    seconds: float = 0.0
    usd: float = 0.0
    unpriced_calls: int = 0


@dataclass
class LiveCheck:
    """Its exchanges share one `budget.usd`. `usd` and `unpriced_calls` are their totals."""

    _root: Path
    _settings: Settings
    _environ: Mapping[str, str]
    usd: float = 0.0
    unpriced_calls: int = 0

    async def exchange_with(self, model: str, role: str) -> Exchange:
        """Calls a model with the effort of `role`. A failure too may cost money."""
        exchange, began = Exchange(model), anyio.current_time()
        try:
            with anyio.fail_after(_TIMEOUT_SECONDS), TemporaryDirectory(prefix="coase-") as folder:
                if is_harness(model):
                    probe = await self._probe_harness(exchange, Path(folder))
                else:
                    probe = await self._probe_model(exchange, role, Path(folder))
            exchange.repeated_result = probe.passed
        except TimeoutError:
            exchange.problem = f"{model} did not answer within {_TIMEOUT_SECONDS} seconds."
        except BudgetSpentError as error:
            exchange.problem = f"{error} Raise `budget.usd`."
        except OutputLimitError as error:
            exchange.problem = f"{model} {error}"
        except (CoaseError, RequestError, ContextOverflowError, OSError) as error:
            exchange.problem = str(error)
        exchange.seconds = anyio.current_time() - began
        self.usd += exchange.usd
        self.unpriced_calls += exchange.unpriced_calls
        return exchange

    async def _probe_model(self, exchange: Exchange, role: str, folder: Path) -> Probe:
        # A fallback would hide this model's failure. It gets an exchange of its own.
        endpoints = {
            name: endpoint.model_copy(update={"fallback": None})
            for name, endpoint in self._settings.endpoints.items()
        }
        settings = self._settings.model_copy(update={"endpoints": endpoints})
        with Journal(folder / "journal.sqlite") as journal:
            ledger = Ledger(journal, "doctor")
            budget = BudgetGuard(ledger, settings.budget.usd - self.usd)
            client = ModelClient(settings, self._environ, budget, ledger, max_tries=_MAX_TRIES)
            try:
                async with contextlib.aclosing(client):
                    return await probe_model(client, exchange.model, role)
            finally:
                exchange.usd = ledger.state.cost.usd

    async def _probe_harness(self, exchange: Exchange, folder: Path) -> Probe:
        # Loaded as for a run, which needs the user's consent to go without a sandbox.
        config = RunConfig.load(Places.around(self._root), Caller(environ=dict(self._environ)), {})
        settings, environ = config.settings, config.environ
        harness = locate_harness(exchange.model, settings, environ, self._root)
        from coase.agents.harness.probe import probe_harness  # It needs the `acp` extra.

        def on_cost(total: float) -> None:
            if total > exchange.usd:
                exchange.usd, exchange.unpriced_calls = total, 0

        exchange.unpriced_calls = 1
        with _empty_workspace(folder) as (places, commit):
            repository, run = Repository(places.root), RunSettings(setup="")
            async with (
                Pool(places, repository, run, settings.sandbox, environ, config.secrets) as pool,
                pool.lease("doctor") as lease,
            ):
                await lease.sync(Draft(repository.snapshot(commit)), "")
                return await probe_harness(exchange.model, harness, lease, on_cost)


@contextlib.contextmanager
def _empty_workspace(folder: Path) -> Iterator[tuple[Places, str]]:
    """A repository and its one commit, so that a harness sees none of the user's files."""
    git = Git(folder)
    git("init", "--object-format=sha1")
    commit = git("-c", "user.name=Coase", "-c", "user.email=", "commit-tree", git("mktree"))
    places = Places.around(folder)
    try:
        yield places, commit
    finally:
        shutil.rmtree(places.cache, ignore_errors=True)
