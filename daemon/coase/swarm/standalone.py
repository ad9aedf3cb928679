"""Runs one agent that only reads, outside any run. Its events are kept in memory."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

import anyio

from coase.agents.agent import Agent, Role
from coase.agents.commands import CommandTools
from coase.agents.gateway import ModelGateway
from coase.agents.harness.catalog import HarnessCatalog
from coase.agents.mcp_client.toolset import McpToolset, open_toolset
from coase.agents.reading import outline, read, search
from coase.agents.tools import Tool, ToolFunction
from coase.config.forge_tokens import without_forge_tokens
from coase.config.places import Places
from coase.config.settings import is_harness
from coase.delivery.origin import capture_origin
from coase.git.porcelain import Git
from coase.git.repository import Repository
from coase.journal.costs import RunCost
from coase.journal.ledger import Ledger
from coase.journal.store import Journal
from coase.models.budget import BudgetGuard
from coase.models.client import ModelClient
from coase.models.errors import AccountError, BudgetSpentError
from coase.records import events as e
from coase.records.amounts import cost, money
from coase.records.errors import CoaseError, UnfinishedError
from coase.records.runs import Caller
from coase.spec.sections import Spec
from coase.swarm.agent_runner import AgentRunner
from coase.swarm.coordination.guide import Guide, TrunkGuideStore
from coase.swarm.prompts.rendering import Facts, render
from coase.swarm.roles.definition import RoleDefinition
from coase.swarm.roles.names import require_known_roles
from coase.swarm.roles.role_models import RoleModels
from coase.swarm.run.config import RunConfig
from coase.swarm.run.wiring import wire_agents
from coase.trunk.gate import Gate
from coase.trunk.trunk import Trunk


@dataclass
class StandaloneAgent:
    """Reads the last commit, with the settings, consent and budget that a run would have."""

    _places: Places
    _caller: Caller
    _on_progress: Callable[[str], None]
    cost: RunCost = field(default_factory=RunCost)

    def run(
        self, definition: RoleDefinition, tools: Sequence[ToolFunction], template: str, facts: Facts
    ) -> None:
        """Blocks until a tool ends the agent's work. Any other ending says what it has cost."""
        try:
            problem = anyio.run(self._work, definition, tools, template, facts)
        except KeyboardInterrupt:
            problem = "Interrupted."
        if problem:
            raise UnfinishedError(f"{problem}\nIt did not finish, and cost {cost(self.cost)}.")

    async def _work(
        self, definition: RoleDefinition, tools: Sequence[ToolFunction], template: str, facts: Facts
    ) -> str | None:
        """Returns why the agent did not finish, or None if it did."""
        environ = without_forge_tokens(self._places.root, self._caller.environ)
        caller = self._caller.model_copy(update={"environ": environ})
        config = RunConfig.read(self._places, caller, {})
        require_known_roles(config.settings)
        models = RoleModels.choose(config.settings, config.environ, self._places.root)
        model, budget = definition.model(models), config.settings.budget
        if is_harness(model):
            config = config.with_sandbox()
        name, prompt = definition.name, render(definition.prompt or definition.name)
        servers = [each for each in config.mcp_servers if name in (each.settings.roles or ())]
        async with (
            open_toolset(servers) as mcp,
            self._open(config, models, model, mcp) as (ledger, trunk, gateway, runner),
        ):
            offered: Sequence[Tool | ToolFunction] = (
                read,
                search,
                outline,
                *tools,
                *mcp.for_role(name, by_default=False),
            )
            role = Role(name, prompt, offered, definition.ending_tools, definition.effort_from)
            agent = Agent(ledger, trunk, id=name, task=name, role=role, model=model)
            runner.brief(agent, template, {**facts, "paths": list(trunk.tip.paths())})
            if len(agent.context_text()) > gateway.max_prompt_characters(model):
                raise CoaseError(f"That is too long for {model}. Give it a part at a time.")
            asking = f"Asking {model}, within {money(budget.usd)}."
            for line in (*config.warnings, *mcp.warnings, asking):
                self._on_progress(line)
            try:
                with anyio.fail_after(60 * budget.minutes):
                    return (await runner.run(agent)).blocker
            except TimeoutError:
                return f"Its {budget.minutes:g} minutes are over."
            except BudgetSpentError as error:
                return f"{error} Raise `--budget`, or `budget.usd`."
            except (AccountError, UnfinishedError) as error:
                if isinstance(error, AccountError) and not self.cost.usd:
                    raise  # As bad configuration, for which an editor offers to set a key.
                return str(error)

    @contextlib.asynccontextmanager
    async def _open(
        self, config: RunConfig, models: RoleModels, model: str, mcp: McpToolset
    ) -> AsyncIterator[tuple[Ledger, Trunk, ModelGateway, AgentRunner]]:
        settings, repository = config.settings, Repository(self._places.root)
        async with contextlib.AsyncExitStack() as stack:
            journal = stack.enter_context(Journal(Path(":memory:")))
            journal.add_secrets(config.secrets)
            ledger = _ReportingLedger(journal, self._on_progress)
            self.cost = ledger.state.cost
            budget = BudgetGuard(ledger, settings.budget.usd)
            client = ModelClient(settings, config.environ, budget, ledger)
            stack.push_async_callback(client.aclose)
            await client.prepare([model, models.compressor])
            harnesses = HarnessCatalog(settings, config.environ, self._places.root)
            await harnesses.prepare([model])
            pool = config.create_pool(repository, None)
            if is_harness(model):  # It needs a folder to work in, but builds nothing there.
                pool.setup = ""
                await stack.enter_async_context(pool)
            trunk = _trunk_at_head(repository, ledger, config)
            guide = Guide(TrunkGuideStore(trunk, settings.guide.path), settings.guide.lines)
            gateway = ModelGateway(client, _halt)
            runner = wire_agents(
                ledger, trunk, guide, gateway, pool, harnesses, _halt, settings, models, mcp,
                CommandTools(pool, lambda: 0, ledger.run), Spec(()),  # It has no `run` or spec.
            )  # fmt: skip
            yield ledger, trunk, gateway, runner


class _ReportingLedger(Ledger):
    """Shows each notice at once, since there is no status to carry it."""

    def __init__(self, journal: Journal, on_progress: Callable[[str], None]) -> None:
        super().__init__(journal, f"standalone-{secrets.token_hex(4)}")
        self._on_progress = on_progress

    def record(self, *events: e.Event) -> list[e.Event]:
        stored = super().record(*events)
        for notice in (each for each in stored if isinstance(each, e.Noticed)):
            self._on_progress(notice.text)
        return stored


def _trunk_at_head(repository: Repository, ledger: Ledger, config: RunConfig) -> Trunk:
    budget = config.settings.budget
    ledger.record(
        e.RunStarted(origin=capture_origin(repository, include_dirty=False, here=False)),
        e.RunConfigured(
            overrides={}, models={}, verify=None, usd=budget.usd, minutes=budget.minutes
        ),
    )
    try:
        return Trunk(repository, ledger, Gate(config.settings, config.secrets))
    finally:  # Nothing lands on it, and `gc` would not know the ref.
        Git(repository.root)("update-ref", "-d", f"refs/coase/{ledger.run}/trunk")


def _halt(cause: BudgetSpentError | AccountError | e.RunEnded) -> NoReturn:
    """Where a run would pause for the user to resume it, this agent simply ends."""
    raise UnfinishedError(cause.detail) if isinstance(cause, e.RunEnded) else cause
