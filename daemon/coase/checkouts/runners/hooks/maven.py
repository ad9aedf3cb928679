"""Maven, through the JUnit XML that Surefire and Failsafe write."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

from . import junit
from .call import Call, relative
from .output import follow, show

_TEST_GOALS = re.compile(r"(.*:)?(test|integration-test|verify|package|install)(@.*)?")
_SKIPS = re.compile(r"-D(skipTests|maven\.test\.skip)(=true)?")
_FAILURES = re.compile(r"There are test failures|Tests run:.*(Failures|Errors): [1-9]")
_CRASH = re.compile(r"The forked VM terminated|There was (a timeout|an error) .*fork")
_STOP = re.compile(r"Failed to execute goal ")


def runs_tests(args: list[str]) -> bool:
    return any(map(_TEST_GOALS.fullmatch, args)) and not any(map(_SKIPS.fullmatch, args))


def run(call: Call, program: str, args: list[str]) -> int:
    before = _reports()
    lines: list[str] = []

    def read(line: str) -> None:
        show(line)
        if "ERROR" in line or "Tests run:" in line:
            lines.append(line)

    # `--fail-at-end` would still skip the modules that depend on one whose tests failed.
    options = ["-Dmaven.test.failure.ignore=true", "-Dsurefire.skipAfterFailureCount=0"]
    status = follow([program, *args, *options], read)
    for report, _ in sorted(_reports() - before):
        _record(call, report)
    # With those options Maven exits with 0 after a crash, or after failures that have no report.
    unnamed = not call.failed and any(map(_FAILURES.search, lines))
    if unnamed or any(map(_CRASH.search, lines)):
        call.problems.add("build_failed")
    for line in filter(_STOP.search, lines):
        call.problems.add("stopped_early" if _FAILURES.search(line) else "build_failed")
    if status and not call.problems:
        call.problems.add("build_failed")
    return status or int(call.failed or bool(call.problems))


def _reports() -> set[tuple[Path, int]]:
    """Finds the path and change time of each report, since a project can put them anywhere."""
    found = set()
    for parent, folders, names in os.walk(os.environ["COASE_ROOT"]):
        folders[:] = set(folders) - {".git", "node_modules", "classes", "test-classes"}
        reports = (Path(parent, name) for name in names if re.fullmatch(r"TEST-.*\.xml", name))
        found |= {(report, report.stat().st_ctime_ns) for report in reports}
    return found


def _record(call: Call, report: Path) -> None:
    module = next((each for each in report.parents if (each / "pom.xml").exists()), None)
    prefix = "" if module is None or relative(module) == "." else f"{relative(module)}::"
    try:
        cases = junit.cases(ElementTree.parse(report).getroot())
    except ElementTree.ParseError:
        call.problems.add("build_failed")
        return
    for name, status in cases:
        suite, _, test = name.partition("::")
        if test in ("", suite, "initializationError"):  # The class failed as a whole.
            call.problems.update(["build_failed"] if status == "failed" else [])
        else:
            call.tests.append((prefix + name, status))
