"""The root task of a run of peers. It has no agent: code starts the peers and checks the result."""

from coase.swarm.roles.definition import RoleDefinition

TEAM_ROOT = RoleDefinition(
    name="team",
    model=lambda models: models.planner,  # Shown beside the task, and never called.
    coordinator=lambda box: box.peers.coordinate(),
)
