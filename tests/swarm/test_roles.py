"""A role is data: one module defines it, and no other code goes by its name."""

import re
from pathlib import Path

import coase
import coase_lsp
from coase.agents.tools import Tool
from coase.journal.upgrades import upgrade
from coase.swarm.roles import registry
from coase.swarm.roles.definition import RoleDefinition
from tests.support.model_server import Answer
from tests.support.scripts import FINISH, call, when_told, write

# Either side of a comparison, the subject of a `match`, or a literal name for a new task.
USES_A_ROLE_NAME = re.compile(
    r"(\.role|\brole\.name) (==|!=|in|not in) "
    r"|(==|!=) [\w.\[\]]*(\.role|\brole\.name)\b"
    r"|match [\w.\[\]]*(\.role|\brole\.name):"
    r"|\brole=\"(?!img)"
)


def test_no_source_file_or_template_compares_a_roles_name():
    roots = [Path(package.__file__).parent for package in (coase, coase_lsp)]
    files = [path for root in roots for kind in ("*.py", "*.j2") for path in root.rglob(kind)]

    found = [
        f"{path}:{number}: {line.strip()}"
        for path in files
        if not path.is_relative_to(roots[0] / "syntax")  # There, `role` is a syntax node's.
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if USES_A_ROLE_NAME.search(line)
    ]

    assert not found, "Read a field of the role's definition instead."


def test_a_new_role_needs_only_its_definition(swarm, scripts, monkeypatch):
    async def inspect(agent):
        """Look the work over."""
        return "Nothing is wrong."

    inspector = RoleDefinition(
        name="inspector",
        prompt="explorer",
        model=lambda models: models.friend,
        tools=lambda box: [inspect, *box.writing, box.solo_finish.finish],
        writes_code=True,
    )
    monkeypatch.setitem(registry.TASK_ROLES, inspector.name, inspector)
    monkeypatch.setitem(registry.ROOT_ROLES, "tree", inspector)
    swarm.create()
    scripts["friend"] = [
        call("inspect"),
        when_told("Nothing is wrong.", [write("report", ""), FINISH]),
    ]

    run = swarm.run()

    assert (run.phase, list(run.cost.by_role)) == ("verified", ["inspector"])
    assert {"inspect", "finish"} <= scripts.turns[0].tools and "read" not in scripts.turns[0].tools


def test_a_role_names_the_tool_that_ends_its_work(swarm, scripts, monkeypatch):
    inspector = RoleDefinition(
        name="inspector",
        prompt="explorer",
        model=lambda models: models.friend,
        tools=lambda box: [*box.writing, Tool(box.solo_finish.finish, "approve")],
        writes_code=True,
        ending_tools=("approve",),
    )
    monkeypatch.setitem(registry.TASK_ROLES, inspector.name, inspector)
    monkeypatch.setitem(registry.ROOT_ROLES, "tree", inspector)
    swarm.create()
    approve = call("approve", summary="Nothing is wrong.")
    scripts["friend"] = [
        Answer(text="It looks fine."),
        when_told("or `approve` if your work is complete", [call("missing"), approve]),
        when_told("Fix that, then call `approve`", [write("report", ""), approve]),
    ]

    assert swarm.run().phase == "verified"
    assert len(scripts.turns) == 3


def test_the_facts_of_a_role_are_derived_for_a_journal_that_lacks_them():
    opened = [upgrade("TaskOpened", {"task": {"role": role}}) for role in ("planner", "solo")]
    configured = upgrade("RunConfigured", {"models": {"planner": "big", "worker": "small"}})

    assert [each["task"]["delegates"] for each in opened] == [True, False]
    assert [configured["task_models"][role] for role in ("solo", "peer")] == ["big", "small"]
