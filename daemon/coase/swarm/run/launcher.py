"""Getting a run under way, new or resumed. Until its first event, nothing has happened."""

import functools
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from anyio import to_thread

from coase.agents.harness.catalog import HarnessCatalog
from coase.checkouts.pool import Pool
from coase.config.disk_space import require_disk_space
from coase.config.places import Places
from coase.delivery.origin import capture_origin
from coase.git.repository import Repository
from coase.journal.ledger import Ledger
from coase.models.budget import BudgetGuard
from coase.models.client import ModelClient
from coase.records import events as e
from coase.records.errors import CoaseError
from coase.records.runs import Caller, Order, Rebuild
from coase.records.tasks import ROOT, Task
from coase.spec.sections import Spec
from coase.swarm.roles.registry import ROOT_ROLES, TASK_ROLES
from coase.swarm.roles.role_models import RoleModels
from coase.swarm.run import preflight
from coase.swarm.run.config import RunConfig
from coase.swarm.run.services import RunServices, open_services
from coase.swarm.run.session import RunSession
from coase.swarm.run.wiring import RunLoops, wire_run
from coase.swarm.verifying.checks import Checks


@dataclass(frozen=True)
class ActiveRun:
    session: RunSession
    services: RunServices
    crew: RunLoops


class RunLauncher:
    def __init__(self, places: Places, ledger: Ledger, tell: Callable[[str], None]) -> None:
        self._places = places
        self._ledger = ledger
        self._state = ledger.state
        self._tell = tell
        self._repository = Repository(places.root)

    @asynccontextmanager
    async def live(
        self, caller: Caller, rebuild: Rebuild | None = None
    ) -> AsyncIterator[ActiveRun]:
        """Start the run, if the caller brings an order; otherwise resume it."""
        config = await self._load_config(caller)
        settings = config.settings
        cast = await to_thread.run_sync(
            RoleModels.choose, settings, caller.environ, self._places.root
        )
        self._tell(cast.note or f"Planning with {cast.planner}, working with {cast.worker}.")
        budget = BudgetGuard(self._ledger, settings.budget.usd)
        models = ModelClient(settings, caller.environ, budget, self._ledger)
        harnesses = HarnessCatalog(settings, caller.environ, self._places.root)
        await harnesses.prepare(cast.in_use)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(models.aclose)
            await models.prepare(cast.in_use)
            pool = await stack.enter_async_context(self._pool(config))
            for note in pool.notes:
                self._tell(note)
            checks = Checks(pool, settings.run.check_timeout or preflight.FIRST_CHECK_SECONDS)
            if isinstance(caller, Order):
                await self._start(caller, rebuild, config, cast, checks)
            else:
                self._resume(config, cast)
            checks.seconds = self._check_limit(config)
            services = await stack.enter_async_context(self._open_services(config, pool, checks))
            await preflight.give_gitignore(
                services.trunk, self._repository.snapshot(self._state.base)
            )
            spec = await to_thread.run_sync(Spec, self._state.start.documents)
            session = RunSession(self._ledger, models, budget)
            halt = functools.partial(session.end, gently=True)
            crew = wire_run(
                self._ledger, spec, settings, services, cast, session.gateway, harnesses, halt
            )
            yield ActiveRun(session, services, crew)

    @asynccontextmanager
    async def idle(self, caller: Caller) -> AsyncIterator[RunServices]:
        """Open an ended run without its agents, and leave its branch and receipts up to date."""
        config = await self._load_config(caller)
        async with self._pool(config) as pool:
            checks = Checks(pool, self._check_limit(config))
            async with self._open_services(config, pool, checks) as services:
                yield services
                await services.branch.catch_up()
                await services.verifier.catch_up()
                await services.branch.catch_up()

    async def _load_config(self, caller: Caller) -> RunConfig:
        require_disk_space(self._places.state, self._places.cache)
        earlier = {} if isinstance(caller, Order) else self._state.configuration.overrides
        config = await to_thread.run_sync(RunConfig.read, self._places, caller, earlier)
        self._ledger.conceal(config.secrets)
        return config

    def _pool(self, config: RunConfig) -> Pool:
        chosen = self._state.chosen_check
        return config.pool(self._places, self._repository, chosen.setup if chosen else None)

    def _open_services(
        self, config: RunConfig, pool: Pool, checks: Checks
    ) -> AbstractAsyncContextManager[RunServices]:
        return open_services(self._places, self._repository, self._ledger, config, pool, checks)

    def _check_limit(self, config: RunConfig) -> float:
        return config.settings.run.check_timeout or preflight.check_limit(
            self._state.configuration.check_seconds
        )

    async def _start(
        self,
        order: Order,
        rebuild: Rebuild | None,
        config: RunConfig,
        cast: RoleModels,
        checks: Checks,
    ) -> None:
        run = config.settings.run
        role = ROOT_ROLES[run.mode]
        if order.plan_only and not role.delegates:
            raise CoaseError(f"`--plan-only` needs a planner, and `{run.mode}` mode has none.")
        origin = await to_thread.run_sync(
            functools.partial(
                capture_origin, self._repository, include_dirty=order.include_dirty, here=order.here
            )
        )
        base = self._repository.snapshot(origin.base)
        verify = run.verify or preflight.project_in(base).verify
        if role.coordinator and not verify:
            raise CoaseError(
                "Peers have no planner to choose a check. Give one with `--verify CMD`."
            )
        baseline = await preflight.take_baseline(checks, base, verify, self._tell)
        for line in preflight.describe_start(order, origin, baseline):
            self._tell(line)
        started = e.RunStarted(
            documents=order.documents,
            origin=origin,
            mode=run.mode,
            here=order.here,
            plan_only=order.plan_only,
            rebuild=rebuild,
            failing=tuple(sorted(baseline.failing)),
            excused=tuple(sorted(baseline.failing)) if order.excuse_failing else (),
        )
        title = f"Build {', '.join(each.name for each in order.documents[:3])}"
        root = Task(
            id=ROOT,
            parent=None,
            role=role.name,
            delegates=role.delegates,
            title=title,
            brief="Build what the spec asks for.",
            scope=("**",),
        )
        self._ledger.record(
            started, _terms(config, cast, verify, baseline.seconds), e.TaskOpened(task=root)
        )

    def _resume(self, config: RunConfig, cast: RoleModels) -> None:
        earlier, root = self._state.configuration, self._state.tasks[ROOT]
        verify = config.settings.run.verify or earlier.verify
        events = [e.RunResumed(), _terms(config, cast, verify, earlier.check_seconds)]
        if not root.unfinished:
            events.append(e.TaskReopened(task=ROOT, note="The user has resumed the run."))
        self._ledger.record(*events)


def _terms(
    config: RunConfig, cast: RoleModels, verify: str | None, check_seconds: float
) -> e.RunConfigured:
    return e.RunConfigured(
        overrides=config.overrides,
        models={"planner": cast.planner, "worker": cast.worker},
        task_models={name: role.model(cast) for name, role in TASK_ROLES.items()},
        verify=verify,
        check_seconds=check_seconds,
        usd=config.settings.budget.usd,
        minutes=config.settings.budget.minutes,
    )
