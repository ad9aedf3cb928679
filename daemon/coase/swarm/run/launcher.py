"""Opens a new, resumed or idle run. A launch that fails before the first event records nothing."""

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
    loops: RunLoops


class RunLauncher:
    def __init__(self, places: Places, ledger: Ledger, on_progress: Callable[[str], None]) -> None:
        self._places = places
        self._ledger = ledger
        self._state = ledger.state
        self._on_progress = on_progress
        self._repository = Repository(places.root)

    @asynccontextmanager
    async def open_active(
        self, caller: Caller, rebuild: Rebuild | None = None
    ) -> AsyncIterator[ActiveRun]:
        """Start the run if the caller is an `Order`, and otherwise resume it."""
        config = await self._load_config(caller)
        settings = config.settings
        role_models = await to_thread.run_sync(
            RoleModels.choose, settings, caller.environ, self._places.root
        )
        self._on_progress(
            role_models.note
            or f"Planning with {role_models.planner}, working with {role_models.worker}."
        )
        budget = BudgetGuard(self._ledger, settings.budget.usd)
        models = ModelClient(settings, caller.environ, budget, self._ledger)
        harnesses = HarnessCatalog(settings, caller.environ, self._places.root)
        await harnesses.prepare(role_models.in_use)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(models.aclose)
            await models.prepare(role_models.in_use)
            pool = await stack.enter_async_context(self._create_pool(config))
            for note in pool.notes:
                self._on_progress(note)
            checks = Checks(pool, settings.run.check_timeout or preflight.BASELINE_TIMEOUT_SECONDS)
            if isinstance(caller, Order):
                await self._start(caller, rebuild, config, role_models, checks)
            else:
                self._resume(config, role_models)
            checks.seconds = self._check_timeout(config)
            services = await stack.enter_async_context(self._open_services(config, pool, checks))
            await preflight.add_gitignore(
                services.trunk, self._repository.snapshot(self._state.base)
            )
            spec = await to_thread.run_sync(Spec, self._state.start.documents)
            session = RunSession(self._ledger, models, budget)
            halt = functools.partial(session.end, graceful=True)
            loops = wire_run(
                self._ledger,
                spec,
                settings,
                services,
                role_models,
                session.gateway,
                harnesses,
                halt,
            )
            yield ActiveRun(session, services, loops)

    @asynccontextmanager
    async def open_idle(self, caller: Caller) -> AsyncIterator[RunServices]:
        """Open a stopped run without agents. On exit, update its branch and receipts."""
        config = await self._load_config(caller)
        async with self._create_pool(config) as pool:
            checks = Checks(pool, self._check_timeout(config))
            async with self._open_services(config, pool, checks) as services:
                yield services
                await services.branch.catch_up()
                await services.verifier.catch_up()
                await services.branch.catch_up()

    async def _load_config(self, caller: Caller) -> RunConfig:
        require_disk_space(self._places.state, self._places.cache)
        earlier = {} if isinstance(caller, Order) else self._state.configuration.overrides
        config = await to_thread.run_sync(RunConfig.load, self._places, caller, earlier)
        self._ledger.add_secrets(config.secrets)
        return config

    def _create_pool(self, config: RunConfig) -> Pool:
        chosen = self._state.chosen_check
        return config.create_pool(self._places, self._repository, chosen.setup if chosen else None)

    def _open_services(
        self, config: RunConfig, pool: Pool, checks: Checks
    ) -> AbstractAsyncContextManager[RunServices]:
        return open_services(self._places, self._repository, self._ledger, config, pool, checks)

    def _check_timeout(self, config: RunConfig) -> float:
        return config.settings.run.check_timeout or preflight.check_timeout(
            self._state.configuration.check_seconds
        )

    async def _start(
        self,
        order: Order,
        rebuild: Rebuild | None,
        config: RunConfig,
        role_models: RoleModels,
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
        verify = run.verify or preflight.detect_project(base).verify
        if role.coordinator and not verify:
            raise CoaseError(
                "Peers have no planner to choose a check. Give one with `--verify CMD`."
            )
        baseline = await preflight.take_baseline(checks, base, verify, self._on_progress)
        for line in preflight.describe_start(order, origin, baseline):
            self._on_progress(line)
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
            started,
            _configuration(config, role_models, verify, baseline.seconds),
            e.TaskOpened(task=root),
        )

    def _resume(self, config: RunConfig, role_models: RoleModels) -> None:
        earlier, root = self._state.configuration, self._state.tasks[ROOT]
        verify = config.settings.run.verify or earlier.verify
        events = [
            e.RunResumed(),
            _configuration(config, role_models, verify, earlier.check_seconds),
        ]
        if not root.unfinished:
            events.append(e.TaskReopened(task=ROOT, note="The user has resumed the run."))
        self._ledger.record(*events)


def _configuration(
    config: RunConfig, role_models: RoleModels, verify: str | None, check_seconds: float
) -> e.RunConfigured:
    return e.RunConfigured(
        overrides=config.overrides,
        models={"planner": role_models.planner, "worker": role_models.worker},
        task_models={name: role.model(role_models) for name, role in TASK_ROLES.items()},
        verify=verify,
        check_seconds=check_seconds,
        usd=config.settings.budget.usd,
        minutes=config.settings.budget.minutes,
    )
