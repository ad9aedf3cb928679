"""The wiring of a run's agents: which role has which tools, and which model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from coase.agents.agent import Role
from coase.agents.commands import CommandTools
from coase.agents.compression import Compressor
from coase.agents.gateway import ModelGateway
from coase.agents.harness.catalog import HarnessCatalog
from coase.agents.harness.runner import HarnessRunner
from coase.agents.loop import AgentLoop
from coase.agents.reading import outline, read, search
from coase.agents.tools import Tool, ToolFunction
from coase.agents.writing import delete, edit, write
from coase.checkouts.pool import Pool
from coase.config.settings import Settings
from coase.journal.ledger import Ledger
from coase.journal.progress import TaskProgress
from coase.records.events import RunEnded
from coase.records.tasks import ROOT, Outcome, Task
from coase.spec.sections import Spec
from coase.swarm.agent_runner import AgentRunner
from coase.swarm.common_tools import CommonTools
from coase.swarm.control_loop import ControlLoop
from coase.swarm.coordination.decision_conflicts import DecisionConflictFinder
from coase.swarm.coordination.decision_updates import DecisionUpdater
from coase.swarm.coordination.decisions import DecisionTools
from coase.swarm.coordination.guide import Guide, LocalGuideStore, TrunkGuideStore
from coase.swarm.coordination.messaging import MessagingTools
from coase.swarm.landing.arbitration import Arbitration
from coase.swarm.landing.draft_checker import DraftChecker
from coase.swarm.landing.lander import Lander
from coase.swarm.landing.reviews import Reviews
from coase.swarm.planning.check_choice import CheckChooser
from coase.swarm.planning.completion import CompletionChecker
from coase.swarm.planning.delegation import Delegation
from coase.swarm.planning.peers import Peers
from coase.swarm.planning.planner_finish import PlannerFinish
from coase.swarm.planning.plans import PlanValidator
from coase.swarm.planning.solo import SoloFinish
from coase.swarm.prompts.briefing import BriefingBuilder
from coase.swarm.prompts.rendering import render
from coase.swarm.roles.role_models import RoleModels
from coase.swarm.run.attempts import AttemptRunner
from coase.swarm.run.preflight import project_in
from coase.swarm.run.scheduler import Scheduler
from coase.swarm.run.services import RunServices
from coase.swarm.slots import WorkerSlots
from coase.swarm.supervisor import ProgressSupervisor
from coase.swarm.verifying.checks import Checks


@dataclass(frozen=True)
class RunLoops:
    scheduler: Scheduler
    control_loops: list[ControlLoop]


def wire_run(
    ledger: Ledger,
    spec: Spec,
    services: RunServices,
    pool: Pool,
    checks: Checks,
    gateway: ModelGateway,
    cast: RoleModels,
    settings: Settings,
    private: Path,
    harnesses: HarnessCatalog,
    halt: Callable[[RunEnded], None],
) -> RunLoops:
    state, trunk = ledger.state, services.trunk

    shelf = (
        TrunkGuideStore(trunk, settings.guide.path)
        if settings.guide.commit
        else LocalGuideStore(private / "guide")
    )
    guide = Guide(shelf, settings.guide.lines)
    supervisor = ProgressSupervisor(settings.budget.max_turns)
    loop = AgentLoop(ledger, gateway, Compressor(gateway, cast.compressor), supervisor)
    driver = HarnessRunner(ledger, harnesses, pool, loop, halt)
    runner = AgentRunner(ledger, trunk, guide, gateway, loop, driver, cast.friends.keys())
    consulting = CommonTools(ledger, spec, runner, cast.explorer, cast.friend, cast.friends)
    talk = MessagingTools(state, spec)

    common: list[ToolFunction] = [
        read, search, outline,
        consulting.spec, consulting.transcript, consulting.explore, consulting.ask,
        talk.post, talk.board, talk.message, guide.guide, consulting.give_up,
    ]  # fmt: skip
    run = CommandTools(pool, checks.seconds).run
    writing: list[ToolFunction] = [
        *common,
        write,
        edit,
        delete,
        run,
        services.megafiles.flag_megafile,
    ]

    formatter = settings.run.format
    if formatter is None:
        formatter = project_in(trunk.snapshot(state.base)).format
    slots = WorkerSlots(ledger, settings.run.workers)
    vetting = DraftChecker(state, trunk, pool, checks, formatter)
    reviews = Reviews(ledger, spec, runner, cast.lenses, cast.reviewers, settings.review.rounds)
    arbitration = Arbitration(
        ledger, trunk, vetting, runner, writing, cast.arbiter, settings.merge.review
    )
    finishing = Lander(ledger, trunk, slots, vetting, reviews, arbitration, services.breakages)

    control_loops = [
        ControlLoop(
            ledger, DecisionConflictFinder(ledger, trunk, runner, cast.reconciler).reconcile_state
        ),
        ControlLoop(ledger, DecisionUpdater(ledger, trunk).reconcile_state),
        ControlLoop(ledger, services.megafiles.reconcile_state),
        services.verifier,
    ]
    completion = CompletionChecker(ledger, trunk, checks, control_loops)
    delegation = Delegation(ledger, trunk, PlanValidator(state, spec, settings.budget))
    leading = PlannerFinish(ledger, trunk, spec, delegation, completion, reviews)
    decisions = DecisionTools(state, trunk, settings.check.decisions)
    configure = CheckChooser(ledger, pool, settings.run.setup).configure
    solo = SoloFinish(state, trunk, finishing, completion)
    peers = Peers(ledger, trunk, finishing, completion)

    planning: list[ToolFunction] = [
        *common, decisions.decide, talk.question,
        delegation.delegate, delegation.wait, delegation.retry, delegation.retire, leading.finish,
    ]  # fmt: skip
    tools: dict[str, list[ToolFunction | Tool]] = {
        "planner": [*planning],
        "worker": [*writing, finishing.finish],
        "decomposer": [*writing, finishing.finish],
        "reconciler": [*common, Tool(decisions.reconcile, "decide"), leading.finish],
        "solo": [*writing, decisions.decide, talk.question, configure, solo.finish],
        "peer": [*writing, peers.claim, peers.finish, peers.done],
    }
    roles = {name: Role(name, render(name), each) for name, each in tools.items()}
    founder = Role("planner", render("planner"), [*planning, configure])

    def role_of(task: Task) -> Role:
        without_check = (
            task.id == ROOT and task.role == "planner" and not state.configuration.verify
        )
        return founder if without_check else roles[task.role]

    briefings = BriefingBuilder(
        ledger, trunk, spec, settings.sandbox.network or settings.sandbox.mode == "off"
    )
    attempts = AttemptRunner(
        ledger,
        trunk,
        gateway,
        runner,
        briefings,
        delegation,
        finishing,
        solo,
        role_of,
        cast.by_role,
    )

    async def attempt(progress: TaskProgress) -> Outcome:
        if progress.task.role == "team":
            return await peers.oversee(settings.run.workers)
        return await attempts.run(progress)

    return RunLoops(Scheduler(ledger, slots, services.endings, attempt), control_loops)
