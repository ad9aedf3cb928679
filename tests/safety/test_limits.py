"""Whatever exceeds a limit is refused with the reason, and the run goes on."""

import pytest

from coase.records.runs import MAX_MESSAGE_CHARACTERS
from tests.support.scripts import FINISH, call, delegate, task, when_told
from tests.support.swarm import lacks_only_work


@pytest.mark.parametrize(
    ("budget", "tasks", "stop_reason"),
    [
        ({"max_depth": 3}, 7, "gave_up"),
        ({"max_depth": 99, "max_agents": 9}, 9, "gave_up"),
        ({"max_depth": 99, "usd": 0.05}, None, "budget_cap"),
    ],
)
def test_planners_that_delegate_without_end_are_limited_across_the_tree(
    swarm, scripts, budget, tasks, stop_reason
):
    def divide(turn):
        halves = (task(f"{turn.task}-{half}", "*", kind="plan") for half in "ab")
        if "No work has landed" in turn.latest:
            return call("give_up", reason="Nobody wrote anything.")
        return FINISH if turn.step else delegate(*halves)

    scripts["planner"] = divide
    swarm.create(budget=budget)
    state = swarm.run()
    assert state.stop_reason == stop_reason and tasks in (None, len(state.tasks))
    assert swarm.server.spent(1, 5) <= state.configuration.usd


def test_an_agents_message_that_is_too_long_is_refused_with_the_limit(swarm, scripts):
    post = call("post", text="x" * (MAX_MESSAGE_CHARACTERS + 1))
    scripts["planner"] = [post, when_told(str(MAX_MESSAGE_CHARACTERS), FINISH)]
    swarm.create()
    assert lacks_only_work(swarm.run()) and not swarm.state.board
