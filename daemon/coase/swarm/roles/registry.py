"""Lists the roles that a task can have, and the role of the root task in each mode."""

from coase.records.tasks import Task
from coase.swarm.roles.decomposer import DECOMPOSER
from coase.swarm.roles.definition import RoleDefinition
from coase.swarm.roles.peer import PEER
from coase.swarm.roles.planner import PLANNER
from coase.swarm.roles.reconciler import RECONCILER
from coase.swarm.roles.solo import SOLO
from coase.swarm.roles.team import TEAM_ROOT
from coase.swarm.roles.worker import WORKER

TASK_ROLES = {
    role.name: role for role in (PLANNER, WORKER, DECOMPOSER, RECONCILER, SOLO, PEER, TEAM_ROOT)
}
# A mode is no more than this choice: the rest follows from the root's definition.
ROOT_ROLES = {"tree": PLANNER, "solo": SOLO, "peers": TEAM_ROOT}


def role_of(task: Task) -> RoleDefinition:
    return TASK_ROLES[task.role]
