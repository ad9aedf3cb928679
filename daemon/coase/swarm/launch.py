"""Getting a run under way, new or resumed. Until its first event, nothing has happened."""

import functools
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from anyio import to_thread

from coase.agents.harness.catalog import Harnesses
from coase.checkouts.pool import Pool
from coase.config.disk_space import require_disk_space
from coase.config.places import Places
from coase.git.repository import Repository
from coase.journal.ledger import Ledger
from coase.models.budget import Budget
from coase.models.client import Models
from coase.records import events as e
from coase.records.errors import CoaseError
from coase.records.runs import Caller, Order, Rebuild
from coase.records.tasks import ROOT, Task, TaskRole
from coase.spec.sections import Spec
from coase.swarm import preflight
from coase.swarm.crew import Crew, assemble
from coase.swarm.footing import Footing
from coase.swarm.roles.casting import Cast
from coase.swarm.shift import Shift
from coase.swarm.verifying.checks import Checks
from coase.swarm.works import Works, open_works
from coase.trunk.view.origin import begin

_ROOTS: dict[str, TaskRole] = {"tree": "planner", "solo": "solo", "peers": "team"}


@dataclass(frozen=True)
class Live:
    shift: Shift
    works: Works
    crew: Crew


class Launch:
    def __init__(self, places: Places, ledger: Ledger, tell: Callable[[str], None]) -> None:
        self._places = places
        self._ledger = ledger
        self._state = ledger.state
        self._tell = tell
        self._repository = Repository(places.root)

    @asynccontextmanager
    async def live(self, caller: Caller, rebuild: Rebuild | None = None) -> AsyncIterator[Live]:
        """Start the run, if the caller brings an order; otherwise resume it."""
        footing = await self._footing(caller)
        settings = footing.settings
        cast = await to_thread.run_sync(Cast.choose, settings, caller.environ, self._places.root)
        self._tell(cast.note or f"Planning with {cast.planner}, working with {cast.worker}.")
        budget = Budget(self._ledger, settings.budget.usd)
        models = Models(settings, caller.environ, budget, self._ledger)
        harnesses = Harnesses(settings, caller.environ, self._places.root)
        await harnesses.prepare(cast.models)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(models.aclose)
            await models.prepare(cast.models)
            pool = await stack.enter_async_context(self._pool(footing))
            for note in pool.notes:
                self._tell(note)
            checks = Checks(pool, settings.run.check_timeout or preflight.FIRST_CHECK_SECONDS)
            if isinstance(caller, Order):
                await self._start(caller, rebuild, footing, cast, checks)
            else:
                self._resume(footing, cast)
            checks.seconds = self._check_limit(footing)
            works = await stack.enter_async_context(
                open_works(self._repository, self._ledger, footing, checks)
            )
            await preflight.give_gitignore(works.trunk, self._repository.snapshot(self._state.base))
            spec = await to_thread.run_sync(Spec, self._state.start.documents)
            shift = Shift(self._ledger, models, budget)
            crew = assemble(
                self._ledger,
                spec,
                works,
                pool,
                checks,
                shift.mind,
                cast,
                settings,
                self._places.state,
                harnesses,
                functools.partial(shift.end, gently=True),
            )
            yield Live(shift, works, crew)

    @asynccontextmanager
    async def idle(self, caller: Caller) -> AsyncIterator[Works]:
        """Open an ended run without its agents, and leave its branch and receipts up to date."""
        footing = await self._footing(caller)
        async with self._pool(footing) as pool:
            checks = Checks(pool, self._check_limit(footing))
            async with open_works(self._repository, self._ledger, footing, checks) as works:
                yield works
                await works.branch.catch_up()
                await works.verifier.catch_up()
                await works.branch.catch_up()

    async def _footing(self, caller: Caller) -> Footing:
        require_disk_space(self._places.state, self._places.cache)
        earlier = {} if isinstance(caller, Order) else self._state.terms.overrides
        footing = await to_thread.run_sync(Footing.read, self._places, caller, earlier)
        self._ledger.conceal(footing.secrets)
        return footing

    def _pool(self, footing: Footing) -> Pool:
        chosen = self._state.chosen
        return footing.pool(self._places, self._repository, chosen.setup if chosen else None)

    def _check_limit(self, footing: Footing) -> float:
        return footing.settings.run.check_timeout or preflight.check_limit(
            self._state.terms.check_seconds
        )

    async def _start(
        self, order: Order, rebuild: Rebuild | None, footing: Footing, cast: Cast, checks: Checks
    ) -> None:
        run = footing.settings.run
        if order.plan_only and run.mode != "tree":
            raise CoaseError(f"`--plan-only` needs a planner, and `{run.mode}` mode has none.")
        origin = await to_thread.run_sync(
            functools.partial(
                begin, self._repository, include_dirty=order.include_dirty, here=order.here
            )
        )
        base = self._repository.snapshot(origin.base)
        verify = run.verify or preflight.project_in(base).verify
        if run.mode == "peers" and not verify:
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
            role=_ROOTS[run.mode],
            title=title,
            brief="Build what the spec asks for.",
            scope=("**",),
        )
        self._ledger.record(
            started, _terms(footing, cast, verify, baseline.seconds), e.TaskOpened(task=root)
        )

    def _resume(self, footing: Footing, cast: Cast) -> None:
        earlier, root = self._state.terms, self._state.tasks[ROOT]
        verify = footing.settings.run.verify or earlier.verify
        events = [e.RunResumed(), _terms(footing, cast, verify, earlier.check_seconds)]
        if not root.unfinished:
            events.append(e.TaskReopened(task=ROOT, note="The user has resumed the run."))
        self._ledger.record(*events)


def _terms(
    footing: Footing, cast: Cast, verify: str | None, check_seconds: float
) -> e.RunConfigured:
    return e.RunConfigured(
        overrides=footing.overrides,
        models={"planner": cast.planner, "worker": cast.worker},
        verify=verify,
        check_seconds=check_seconds,
        usd=footing.settings.budget.usd,
        minutes=footing.settings.budget.minutes,
    )
