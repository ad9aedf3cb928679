"""Has a harness call one tool of Coase's, started just as a run would start it."""

from collections.abc import Callable

from coase.agents.harness import steps
from coase.agents.harness.catalog import Harness
from coase.agents.harness.session import open_session
from coase.agents.harness.tool_server import SERVER_NAME
from coase.agents.probe import PROMPT, TOOL, Probe
from coase.checkouts.lease import Lease
from coase.records.errors import CoaseError
from coase.records.text import abridge


async def probe_harness(
    model: str, harness: Harness, lease: Lease, on_cost: Callable[[float], None]
) -> Probe:
    """Raises `CoaseError` if it fails or calls no tool. `on_cost` gets each reported total."""
    probe, called = Probe(), False
    async with open_session(harness, lease, [TOOL]) as session:
        session.prompt(f"{PROMPT} The tool is on the MCP server `{SERVER_NAME}`.")
        while not isinstance(step := await session.next(), steps.PromptEnded | steps.HarnessError):
            match step:
                case steps.SwarmToolCalled():
                    called = True
                    step.reply(probe.code)
                case steps.TextReceived(text):
                    probe.reply += text
                case steps.CostReported(usd):
                    on_cost(usd)
        said = abridge(session.process.redact(probe.reply).strip(), 400) or "nothing"
    if isinstance(step, steps.HarnessError):
        raise CoaseError(f"{model} cannot work. {step}\nRun it once by itself, and log in.")
    if not called:
        raise CoaseError(f"{model} did not call Coase's tool. It said: {said}")
    return probe
