"""The judge says whether a new decision contradicts earlier ones."""

from coase.swarm.roles.definition import RoleDefinition
from coase.swarm.roles.reconciler import RECONCILER

JUDGE = RoleDefinition(
    name=RECONCILER.name,  # Its calls count as the reconciler's in the table of costs.
    prompt="judge",
    model=lambda models: models.reconciler,
    ending_tools=(),
)
