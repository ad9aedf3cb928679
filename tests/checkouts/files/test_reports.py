"""Checks report each test's result."""

import shlex
import sys

from tests.support.checkouts import check

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q"


async def test_pytest_reports_each_test_without_configuration(make_workspace):
    tests = (
        "import pytest\n"
        "def test_passes(): pass\n"
        "def test_fails(): assert False\n"
        "def test_is_skipped(): pytest.skip()\n"
    )
    workspace = make_workspace({"test_a.py": tests, "test_b.py": "import absent\n"})
    async with workspace.pool("off", run={"setup": ""}) as pool:
        result = await check(pool, workspace.draft(), PYTEST)
        assert (await check(pool, workspace.draft(), "true")).tests is None
    assert result.tests == {
        "test_a::test_passes": "passed",
        "test_a::test_fails": "failed",
        "test_a::test_is_skipped": "skipped",
        "test_b": "failed",
    }
    assert not result.edits


async def test_only_reports_that_this_check_wrote_count(make_workspace):
    case = '<testsuite><testcase classname="c" name="{}">{}</testcase></testsuite>'.format
    workspace = make_workspace(
        {"junit.xml": case("committed", ""), "a": case("a", ""), "b": case("b", "<error/>")}
        | {".gitignore": "target/\n"}
    )
    write = (
        'cp a "$COASE_JUNIT"; mkdir -p target/surefire-reports; '
        "cp b target/surefire-reports/b.xml; "
        "echo '<testsuite' > cut.xml; echo '<project/>' > pom.xml; mkfifo pipe.xml"
    )
    async with workspace.pool() as pool:
        assert (await check(pool, workspace.draft(), write)).tests == {
            "c::a": "passed",
            "c::b": "failed",
        }
        assert (await check(pool, workspace.draft(), "true")).tests is None
