"""What a harness is given when its session opens."""

from importlib import resources
from pathlib import Path

from coase.agents.agent import Agent
from coase.models.messages import ToolSpec
from coase.records.text import abridge

_ADDENDUM = resources.files(__package__).joinpath("addendum.md").read_text(encoding="utf-8")
_ITS_OWN = ("read", "search", "outline", "write", "edit", "delete", "explore")
_HISTORY_CHARACTERS = 120_000


def served_tools(agent: Agent) -> list[ToolSpec]:
    """The role's tools, less those that a harness has its own of."""
    return [spec for spec in agent.role.specs if spec.name not in _ITS_OWN]


def first_prompt(agent: Agent, checkout: Path) -> str:
    """A model's briefing. After a break the history follows it, since the session is new."""
    transcript = agent.transcript
    assert transcript.start
    addendum = _ADDENDUM.format(
        checkout=checkout,
        files="Change them with your own tools."
        if "write" in agent.role.tools
        else "Only read them: any change is thrown away.",
        tools=", ".join(f"`{spec.name}`" for spec in served_tools(agent)) or "none",
    )
    parts = [agent.role.prompt, addendum.strip(), transcript.start.opening]
    if history := transcript.as_text():
        parts += [
            "# What you have done so far",
            abridge(history, _HISTORY_CHARACTERS),
            "Your files are as that left them. Go on from there.",
        ]
    return "\n\n".join(parts)


def nudge(agent: Agent) -> str:
    if agent.role.answers:
        return "Your reply was empty. Give your answer."
    last = " or ".join(
        f"`{name}`" for name in ("finish", "report", "done", "give_up") if name in agent.role.tools
    )
    return f"Nobody reads plain text here. Go on, or end by calling {last} on the `coase` server."
