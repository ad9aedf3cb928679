"""The arbiter merges two conflicting changes, neither of which it wrote."""

from coase.swarm.roles.definition import RoleDefinition

ARBITER = RoleDefinition(
    name="arbiter",
    model=lambda models: models.arbiter,
    # `Arbitration` adds a `finish` that is bound to the conflict.
    tools=lambda box: [*box.reading, *box.common, *box.writing],
)
