"""The decomposer splits a megafile into modules."""

from coase.swarm.roles.definition import RoleDefinition

DECOMPOSER = RoleDefinition(
    name="decomposer",
    model=lambda models: models.decomposer,
    tools=lambda box: [*box.reading, *box.common, *box.writing, box.lander.finish],
    writes_code=True,
)
