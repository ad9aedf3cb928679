"""The compressor summarises a history that nears its model's context limit."""

from coase.swarm.roles.definition import RoleDefinition

COMPRESSOR = RoleDefinition(
    name="compressor",
    model=lambda models: models.compressor,
    effort_from="compressor",
    ending_tools=(),
)
