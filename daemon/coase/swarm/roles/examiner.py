"""The examiner writes tests from the spec alone."""

from coase.swarm.roles.definition import RoleDefinition

EXAMINER = RoleDefinition(
    name="examiner",
    model=lambda models: models.examiner,
    # No board, guide, transcripts or advisers: each of those would show it the authors' work.
    tools=lambda box: [*box.reading, *box.editing, *box.examining],
    sees_trunk=False,
)
