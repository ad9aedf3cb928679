"""The reconciler replaces conflicting decisions with one."""

from coase.agents.tools import Tool
from coase.swarm.roles.definition import RoleDefinition

RECONCILER = RoleDefinition(
    name="reconciler",
    model=lambda models: models.reconciler,
    tools=lambda box: [
        *box.reading,
        *box.common,
        Tool(box.decisions.reconcile, "decide"),
        box.planner_finish.finish,
    ],
    settles_decisions=True,
)
