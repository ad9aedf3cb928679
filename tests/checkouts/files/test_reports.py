"""Checks report each test's result in JUnit XML."""

from tests.support.checkouts import check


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
