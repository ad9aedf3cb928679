"""pytest and unittest."""

import pytest

from tests.support.runner_projects import PROJECTS

PYTEST = PROJECTS["pytest"]
RED = {"one": {"adds": "passed", "breaks": "failed"}}

PYTEST_KINDS = """\
import pytest

@pytest.fixture
def broken():
    yield
    raise OSError

def test_teardown(broken): pass

@pytest.mark.xfail
def test_expected(): assert False

class TestGroup:
    @pytest.mark.parametrize("text", ["a::b/c"])
    def test_case(self, text): pass
"""
UNITTEST_KINDS = """\
import unittest

class Cases(unittest.TestCase):
    def test_subtests(self):
        for n in range(2):
            with self.subTest(n):
                assert n

    @unittest.expectedFailure
    def test_expected(self): assert False

class Broken(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError

    def test_never_runs(self): pass

if __name__ == "__main__":
    unittest.main()
"""


# With the default temporary folder, xdist would spend minutes deleting what earlier suites left.
@pytest.mark.parametrize("options", ["", "-p xdist.plugin -n 1 --basetemp=build"])
async def test_pytest_in_a_subfolder_with_its_own_report(checked, options):
    files = {"app/test_a.py": PYTEST_KINDS, "app/pytest.ini": "[pytest]\nfilterwarnings = error\n"}
    command = (
        f"cd app && {PYTEST.command} {options} --junitxml=../junit.xml && test -s ../junit.xml"
    )
    result = await checked("pytest", files, command)
    assert result.problems == set(), result.output
    assert result.tests == {
        "app.test_a::test_teardown": "failed",
        "app.test_a::test_expected": "skipped",
        "app.test_a.TestGroup::test_case[a::b/c]": "passed",
    }


@pytest.mark.parametrize(
    ("files", "options", "problems"),
    [
        ({"conftest.py": "import absent"}, "", {"build_failed"}),
        ({}, "--no-such-option", {"build_failed"}),
        ({}, "-k absent", {"no_tests"}),
        ({}, "--collect-only", set()),
    ],
)
async def test_pytest_that_runs_nothing_says_why(checked, files, options, problems):
    command = f"{PYTEST.command} {options} | tail -1"
    result = await checked("pytest", PYTEST.files(**RED) | files, command)
    assert (result.tests or {}, result.problems) == ({}, problems)


@pytest.mark.parametrize("command", ["python -m unittest discover tests", "python tests/test_a.py"])
async def test_unittest_names_do_not_depend_on_how_it_starts(checked, command):
    result = await checked("unittest", {"tests/test_a.py": UNITTEST_KINDS}, command)
    assert result.problems == set(), result.output
    assert result.tests == {
        "tests.test_a.Cases::test_subtests": "failed",
        "tests.test_a.Cases::test_expected": "skipped",
        "tests.test_a.Broken::test_never_runs": "failed",
    }


async def test_an_environment_called_by_its_path_reports_too(checked):
    project = PROJECTS["unittest"]
    assert (await checked("unittest", {}, "uv venv -q")).exit_code == 0
    command = "PYTHONPATH=. .venv/bin/python -m unittest"
    result = await checked("unittest", project.files(**RED), command)
    assert result.tests == project.results(**RED), result.output


async def test_the_projects_own_sitecustomize_still_runs(checked):
    command = "PYTHONPATH=$PYTHONPATH:. python -c pass"
    result = await checked("unittest", {"sitecustomize.py": "print('theirs')"}, command)
    assert (result.output, result.tests) == ("theirs\n", None)
