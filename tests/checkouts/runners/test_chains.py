"""Runners in chains, pipes and scripts."""

import json

import pytest

from tests.support.runner_projects import PROJECTS

UNITTEST = PROJECTS["unittest"]
RED = UNITTEST.files(one={"adds": "passed", "breaks": "failed"})
RESULTS = UNITTEST.results(one={"adds": "passed", "breaks": "failed"})
RUN = UNITTEST.command
JUNIT = (
    """echo '<testsuite><testcase name="a"><failure/></testcase></testsuite>' >junit.xml; exit 1"""
)
SCRIPTS = {
    "package.json": json.dumps({"scripts": {"test": f"{RUN} && $LINT", "own": "sh own && true"}}),
    "script.sh": f"set -e\n{RUN}\n$LINT\n",
    "own": JUNIT,
}


@pytest.mark.parametrize(
    ("command", "problems"),
    [
        (f"{RUN} | tail -1", set()),
        (f"cd . && {RUN} && true # && false", set()),
        (f"{RUN} && test 'a && b' = \"a && b\"", set()),
        (f"PYTHONPATH=src {RUN}", set()),
        (f"{RUN} && false", {"build_failed"}),
        (f"{RUN} && false && true", {"stopped_early"}),
        (f"COASE_KEEP_GOING=0 {RUN} && true", {"stopped_early"}),
        ("LINT=true npm test", set()),
        ("LINT=false npm test", {"build_failed"}),
        ("LINT=false npm test 2>&1 | tail -n '1'", {"build_failed"}),
        ("LINT=true sh script.sh", set()),
        ("LINT=false sh script.sh", {"build_failed"}),
    ],
)
async def test_a_failed_test_neither_hides_nor_is_hidden(checked, command, problems):
    result = await checked("unittest", RED | SCRIPTS, command)
    assert (result.tests, result.problems, result.exit_code) == (RESULTS, problems, 1)


@pytest.mark.parametrize(
    ("command", "problems"),
    [
        ("cd . && sh own", set()),
        ("sh own && true", {"stopped_early"}),
        ("npm run own", {"stopped_early"}),
    ],
)
async def test_an_unknown_runner_that_fails_may_have_ended_its_chain(checked, command, problems):
    result = await checked("unittest", SCRIPTS, command)
    assert (result.tests, result.problems) == ({"a": "failed"}, problems)


async def test_a_chain_that_stops_before_its_runner_says_so(checked):
    result = await checked("unittest", RED, f"false && {RUN}")
    assert (result.tests, result.problems) == (None, {"stopped_early"})


async def test_a_here_document_is_left_alone(checked):
    result = await checked("unittest", RED, "cat <<END\na && b\nEND")
    assert (result.output, result.tests, result.problems) == ("a && b\n", None, set())


async def test_both_calls_of_a_runner_count(checked):
    source = UNITTEST.source("one", {"adds": "failed"}).replace("0", "int(os.environ['N'])")
    files = {"test_one.py": f"import os\n{source}"}
    result = await checked("unittest", files, f"N=0 {RUN} && N=4 {RUN} && {RUN} -k absent")
    name = UNITTEST.named("one", "adds")
    assert result.tests == {name: "failed", f"{name} #2": "passed"}
    assert "no_tests" not in result.problems


async def test_a_runner_that_a_test_starts_is_not_reported(checked):
    outer = (
        "import subprocess, unittest\n"
        "class Outer(unittest.TestCase):\n"
        f"    def test(self): assert subprocess.call('{RUN} test_one', shell=True) == 1\n"
    )
    result = await checked("unittest", RED | {"outer.py": outer}, f"{RUN} outer")
    assert (result.tests, result.exit_code) == ({"outer.Outer::test": "passed"}, 0)


async def test_a_runner_that_exits_halfway_has_failed(checked):
    source = UNITTEST.source("one", {"adds": "passed"}).replace(
        "self.assertEqual(4, 4)", "_exit(0)"
    )
    result = await checked("unittest", {"test_one.py": f"from os import _exit\n{source}"})
    assert (result.exit_code, result.problems) == (0, {"build_failed"})
