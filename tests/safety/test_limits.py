"""Whatever exceeds a limit is refused with the reason, and the run goes on."""

import pytest

from coase.records.runs import MAX_MESSAGE_CHARACTERS
from tests.support.scripts import FINISH, call, delegate, task, when_told


@pytest.mark.parametrize(
    ("budget", "tasks", "phase"),
    [
        ({"max_depth": 3}, 7, "verified"),
        ({"max_depth": 99, "max_agents": 9}, 9, "verified"),
        ({"max_depth": 99, "usd": 0.05}, None, "stopped"),
    ],
)
def test_planners_that_delegate_without_end_are_limited_across_the_tree(
    swarm, scripts, budget, tasks, phase
):
    def divide(turn):
        halves = (task(f"{turn.task}-{half}", "*", kind="plan") for half in "ab")
        return FINISH if turn.step else delegate(*halves)

    scripts["planner"] = divide
    swarm.create(budget=budget)
    state = swarm.run()
    assert state.phase == phase and tasks in (None, len(state.tasks))
    assert swarm.server.spent(1, 5) <= state.configuration.usd


def test_an_agents_message_that_is_too_long_is_refused_with_the_limit(swarm, scripts):
    post = call("post", text="x" * (MAX_MESSAGE_CHARACTERS + 1))
    scripts["planner"] = [post, when_told(str(MAX_MESSAGE_CHARACTERS), FINISH)]
    swarm.create()
    assert swarm.run().phase == "verified" and not swarm.state.board
