"""The friend reads a stuck agent's history and gives advice, for the `ask` tool."""

from coase.swarm.roles.definition import RoleDefinition

FRIEND = RoleDefinition(
    name="friend",
    model=lambda models: models.friend,
    tools=lambda box: box.reading,
    ending_tools=(),
)
