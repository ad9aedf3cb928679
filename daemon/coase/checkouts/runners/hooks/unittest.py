"""unittest, through its `TextTestRunner`, which Django and most test scripts use too."""

from __future__ import annotations

import os
import re
import sys
from typing import Any, Iterator  # noqa: UP035

from .call import REPORTS, Call, relative

_FIXTURE = re.compile(r"(?:setUp|tearDown)(?:Class|Module) \((.*)\)")
_LOADER = (
    "unittest.loader"  # Its tests stand for modules that failed to load, or skipped themselves.
)


def patch(runner_module: Any) -> None:
    run = runner_module.TextTestRunner.run

    def run_and_report(runner: Any, suite: Any) -> Any:
        if REPORTS not in os.environ:
            return run(runner, suite)
        call = Call()
        tests = list(_flatten(suite))  # A suite forgets each test that has run.
        runner.failfast = False
        result = run(runner, suite)
        _record(call, tests, result)
        if not call.end(int(not result.wasSuccessful())):
            # Every caller takes its exit status from these.
            result.failures, result.errors, result.unexpectedSuccesses = [], [], []
        return result

    runner_module.TextTestRunner.run = run_and_report


def _flatten(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "id"):
        yield suite
    elif hasattr(suite, "__iter__"):
        for each in suite:
            yield from _flatten(each)


def _record(call: Call, tests: list[Any], result: Any) -> None:
    skipped = [test for test, _ in (*result.skipped, *result.expectedFailures)]
    failed = [test for test, _ in (*result.failures, *result.errors)] + result.unexpectedSuccesses
    tests = [test for test in tests if type(test).__module__ != _LOADER]
    statuses = {} if result.shouldStop else {test.id(): "passed" for test in tests}
    for test in skipped:
        if not hasattr(test, "test_case"):  # The other subtests ran.
            statuses.update(dict.fromkeys(_affected(test, tests), "skipped"))
    for test in failed:
        affected = _affected(getattr(test, "test_case", test), tests)
        statuses.update(dict.fromkeys(affected, "failed"))
        if not affected:
            call.problems.add("build_failed")
    if result.shouldStop:
        call.problems.add("stopped_early")
    named = {_name(test): test.id() for test in tests}
    call.tests = [(name, statuses[each]) for name, each in named.items() if each in statuses]


def _affected(reported: Any, tests: list[Any]) -> list[str]:
    """Returns the ids of the tests that a result is about. For a fixture, that is all its tests."""
    if fixture := _FIXTURE.fullmatch(reported.id()):
        return [test.id() for test in tests if test.id().startswith(f"{fixture[1]}.")]
    return [] if type(reported).__module__ == _LOADER else [reported.id()]


def _name(test: Any) -> str:
    """Names a test as for pytest. Its id alone depends on the folder that discovery started in."""
    module = type(test).__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    name: str = test.id()
    if file and name.startswith(f"{module}."):
        name = relative(file).rpartition(".")[0].replace("/", ".") + name[len(module) :]
    return "::".join(name.rsplit(".", 1))
