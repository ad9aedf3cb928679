"""The examiner of a dispute rules whether tests of the exam ask for what the spec does."""

from coase.swarm.roles.definition import RoleDefinition
from coase.swarm.roles.examiner import EXAMINER

DISPUTE_EXAMINER = RoleDefinition(
    name=EXAMINER.name,  # Its calls count as an examiner's, in the costs and in `exam.share`.
    prompt="dispute_examiner",
    model=EXAMINER.model,
    tools=lambda box: [*box.reading, *box.editing],  # `Disputes` adds a `rule` for the dispute.
    ending_tools=("rule",),
    sees_trunk=False,
)
