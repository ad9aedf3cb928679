"""What holds for every test runner, with the real one."""

import pytest

from tests.support.runner_projects import PROJECTS

SUITES = {
    "one": {"adds": "passed", "breaks": "failed", "waits": "skipped", "zeroes": "passed"},
    "two": {"divides": "failed", "doubles": "passed"},
}


@pytest.mark.parametrize("runner", PROJECTS)
async def test_each_test_is_named_and_a_failure_stops_nothing(checked, runner):
    project = PROJECTS[runner]
    makefile = f"check:\n\t{project.command} {project.fail_fast}\n\t@echo the next step ran\n"
    files = project.files(**SUITES) | {"Makefile": makefile}

    result = await checked(runner, files, "make check && echo the last link ran")

    assert result.tests == project.results(**SUITES), result.output
    assert (result.exit_code, result.problems) == (1, set()), result.output
    for text in ("breaks", "divides", "the next step ran", "the last link ran"):
        assert text in result.output
    assert '{"' not in result.output
