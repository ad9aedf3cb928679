"""The explorer answers a question about the repository, for the `explore` tool."""

from coase.models.choice import helper_for
from coase.swarm.roles.definition import RoleDefinition

EXPLORER = RoleDefinition(
    name="explorer",
    model=lambda models: helper_for(models.planner, models.worker),
    effort_from="worker",
    tools=lambda box: box.reading,
    ending_tools=(),
)
