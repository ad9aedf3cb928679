"""Constructs the objects that an active run needs, and connects them."""

import functools
from collections.abc import Callable

from coase.agents.agent import Role
from coase.agents.commands import CommandTools
from coase.agents.compression import Compressor
from coase.agents.gateway import ModelGateway
from coase.agents.harness.catalog import HarnessCatalog
from coase.agents.harness.runner import HarnessRunner
from coase.agents.loop import AgentLoop
from coase.agents.mcp_client.toolset import McpToolset
from coase.agents.reading import outline, read, search
from coase.agents.trial_commands import TrialCommands
from coase.agents.writing import delete, edit
from coase.checkouts.pool import Pool
from coase.config.settings import Settings
from coase.journal.ledger import Ledger
from coase.records.events import RunEnded
from coase.spec.sections import Spec
from coase.swarm.agent_runner import AgentRunner
from coase.swarm.common_tools import CommonTools
from coase.swarm.control_loop import ControlLoop
from coase.swarm.coordination.decision_conflicts import DecisionConflictFinder
from coase.swarm.coordination.decision_updates import DecisionUpdater
from coase.swarm.coordination.decisions import DecisionTools
from coase.swarm.coordination.guide import Guide
from coase.swarm.coordination.messaging import MessagingTools
from coase.swarm.exam.briefing import ExamBriefing
from coase.swarm.exam.disputes import Disputes
from coase.swarm.exam.examiners import Examiners
from coase.swarm.exam.files import ExamFileStore
from coase.swarm.exam.hand_in import HandIn
from coase.swarm.exam.marking import Marker
from coase.swarm.landing.arbitration import Arbitration
from coase.swarm.landing.draft_checker import DraftChecker
from coase.swarm.landing.lander import Lander
from coase.swarm.landing.reviews import Reviews
from coase.swarm.landing.syncing import DraftSync
from coase.swarm.planning.completion import CompletionChecker
from coase.swarm.planning.delegation import Delegation
from coase.swarm.planning.idle_workers import IdleWorkers
from coase.swarm.planning.peers import Peers
from coase.swarm.planning.planner_finish import PlannerFinish
from coase.swarm.planning.plans import PlanValidator
from coase.swarm.planning.retiring import RetiringTools
from coase.swarm.planning.solo import SoloFinish
from coase.swarm.prompts.briefing import BriefingBuilder
from coase.swarm.prompts.rendering import render
from coase.swarm.roles.compressor import COMPRESSOR
from coase.swarm.roles.role_models import RoleModels
from coase.swarm.roles.toolbox import Toolbox
from coase.swarm.rules.briefing import RuleBriefing
from coase.swarm.run.attempts import AttemptRunner
from coase.swarm.run.preflight import detect_project
from coase.swarm.run.scheduler import Scheduler
from coase.swarm.run.session import RunSession
from coase.swarm.slots import WorkerSlots
from coase.swarm.supervisor import ProgressSupervisor
from coase.trunk.trunk import Trunk


def wire_agents(
    ledger: Ledger,
    trunk: Trunk,
    guide: Guide,
    gateway: ModelGateway,
    pool: Pool,
    harnesses: HarnessCatalog,
    halt: Callable[[RunEnded], None],
    settings: Settings,
    models: RoleModels,
    mcp: McpToolset,
    commands: CommandTools,
    spec: Spec,
) -> AgentRunner:
    """Connects what it takes to run an agent, on a model or on a harness."""
    supervisor = ProgressSupervisor(settings.budget.max_turns)
    summariser = Role(COMPRESSOR.name, render(COMPRESSOR.name), [], (), COMPRESSOR.effort_from)
    compressor = Compressor(gateway, summariser, COMPRESSOR.model(models))
    rules = RuleBriefing(ledger, trunk, gateway)
    loop = AgentLoop(gateway, compressor, supervisor, rules.for_changed_files)
    harness_runner = HarnessRunner(ledger, harnesses, pool, loop, halt)
    return AgentRunner(
        ledger, trunk, guide, rules, gateway, loop, harness_runner, models, mcp, commands, spec
    )


def wire_run(
    session: RunSession,
    ledger: Ledger,
    spec: Spec,
    settings: Settings,
    models: RoleModels,
    harnesses: HarnessCatalog,
    mcp: McpToolset,
) -> None:
    state, services = ledger.state, session.services
    trunk, checks, pool = services.trunk, services.checks, services.checks.pool

    gateway, halt = session.gateway, functools.partial(session.end, graceful=True)
    commands = CommandTools(pool, lambda: checks.limit.seconds, state.run)
    trial_commands = TrialCommands(pool, lambda: checks.limit.seconds)
    runner = wire_agents(
        ledger, trunk, services.guide, gateway, pool, harnesses, halt, settings, models, mcp,
        commands, spec,
    )  # fmt: skip

    # Landing a draft.
    formatter = settings.run.format
    if formatter is None:
        formatter = detect_project(trunk.snapshot(state.base)).format
    slots = WorkerSlots(ledger, settings.run.workers)
    checker = DraftChecker(state, trunk, checks, formatter)
    reviews = Reviews(ledger, spec, runner, models, settings.review.rounds)
    arbitration = Arbitration(ledger, trunk, checker, runner, settings.merge.review)
    lander = Lander(state, trunk, slots, checker, reviews, arbitration, services.breakages)

    # The exam.
    has_network = settings.sandbox.network or settings.sandbox.mode == "off"
    exam_files = ExamFileStore(ledger, trunk)
    exam_briefing = ExamBriefing(state, trunk, spec, exam_files, has_network)
    examiners = Examiners(ledger, trunk, spec, runner, gateway, exam_briefing, models.examiner)
    hand_in = HandIn(state, spec, trunk, checks, checker)
    marker = Marker(ledger, checks, examiners, exam_files)
    disputes = Disputes(ledger, trunk, runner, checks, exam_briefing, exam_files, marker)
    session.examiners = examiners

    # Planning, and deciding that the run is done.
    conflicts = DecisionConflictFinder(ledger, trunk, runner, settings.budget.max_reconciliations)
    session.control_loops = [
        ControlLoop(ledger, conflicts.reconcile_state),
        ControlLoop(ledger, DecisionUpdater(ledger, trunk).reconcile_state),
        ControlLoop(ledger, services.megafiles.reconcile_state),
        services.verifier,
    ]
    completion = CompletionChecker(
        ledger, trunk, checks, session.control_loops, settings.run.setup, spec, marker
    )
    validator = PlanValidator(state, spec, settings.budget, lambda: trunk.index.decisions)
    idle_workers = IdleWorkers(ledger, spec, slots)
    delegation = Delegation(ledger, trunk, validator, idle_workers, models.friend)
    solo_finish = SoloFinish(state, trunk, lander, completion)
    max_tasks = settings.budget.max_agents
    peers = Peers(ledger, trunk, lander, completion, settings.run.workers, max_tasks)

    # The tools that each role picks from.
    common = CommonTools(ledger, spec, runner, models.friends)
    messaging = MessagingTools(state, spec)
    run = commands.run
    runner.toolbox = Toolbox(
        reading=[commands.read, search, outline],
        common=[
            common.spec, common.transcript, common.explore, common.ask,
            messaging.post, messaging.board, messaging.message,
            services.guide.guide, common.give_up,
        ],
        writing=[commands.write, edit, delete, run, services.megafiles.flag_megafile],
        editing=[commands.write, edit, delete, run, common.spec],
        reviewing=[read, search, outline, common.spec, trial_commands.run],
        examining=[examiners.request_decision, common.give_up, hand_in.finish],
        disputing=[disputes.dispute] if state.exam.is_on or state.exam.checks else [],
        sync=DraftSync(ledger, checker, slots).sync,
        state=state,
        messaging=messaging,
        decisions=DecisionTools(state, trunk, settings.check.decisions),
        completion=completion,
        delegation=delegation,
        retiring=RetiringTools(ledger, trunk, checks),
        lander=lander,
        planner_finish=PlannerFinish(ledger, trunk, spec, delegation, completion, reviews),
        solo_finish=solo_finish,
        peers=peers,
    )  # fmt: skip

    # Scheduling attempts.
    briefings = BriefingBuilder(ledger, trunk, spec, has_network)
    attempts = AttemptRunner(
        ledger, trunk, gateway, runner, briefings, delegation, lander, solo_finish
    )
    session.scheduler = Scheduler(ledger, slots, services.attempt_closer, attempts.run)
