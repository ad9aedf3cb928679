"""pytest, through a plugin, which this module also is. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .call import REPORTS, Call, relative

_TESTS_FAILED, _NO_TESTS = 1, 5  # Exit statuses.


def patch(config_module: Any) -> None:
    """With `PYTEST_PLUGINS` instead, a pytest that could not import the plugin would fail."""
    config_module.default_plugins += (__name__,)


def pytest_load_initial_conftests(early_config: Any) -> None:
    import pytest  # It is still loading when this module is.

    if REPORTS in os.environ:
        pytest.hookimpl(hookwrapper=True)(_Recorder.pytest_cmdline_main)
        early_config.pluginmanager.register(_Recorder(), "coase")


class _Recorder:
    def __init__(self) -> None:
        self._call = Call()
        self._session: Any = None
        self._statuses: dict[str, str] = {}
        self._failures = 0

    def pytest_cmdline_main(self, config: Any) -> Any:
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        outcome = yield
        status = int(outcome.get_result() or 0)
        if not status and (self._session is None or config.option.collectonly):
            self._call.cancel()
            return
        self._call.tests = [(_name(config, test), each) for test, each in self._statuses.items()]
        self._add_problems(status)
        if status == _NO_TESTS:
            self._call.end(0)
        elif not self._call.end(status):
            outcome.force_result(0)

    def pytest_sessionstart(self, session: Any) -> None:
        self._session = session

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self._failures += 1
            self._statuses[report.nodeid] = "failed"
        elif self._statuses.get(report.nodeid) != "failed":
            if report.skipped:
                self._statuses[report.nodeid] = "skipped"
            elif report.passed and report.when == "call":
                self._statuses[report.nodeid] = "passed"

    def _add_problems(self, status: int) -> None:
        session = self._session
        # pytest also counts each file that it cannot collect, and a missed coverage threshold.
        if session and session.testsfailed > self._failures:
            self._call.problems.add("build_failed")
        if session and (session.shouldstop or session.shouldfail):
            self._call.problems.add("stopped_early")
        elif status not in (0, _TESTS_FAILED, _NO_TESTS):
            self._call.problems.add("build_failed")


def _name(config: Any, node_id: str) -> str:
    """Names a test as pytest's JUnit XML does, such as `tests.test_a.TestB::test_c[1]`."""
    address, bracket, parameters = node_id.partition("[")
    file, *parts = address.split("::")
    root = getattr(config, "rootpath", None) or config.rootdir  # Before pytest 6.1.
    module = relative(Path(root, file)).replace("/", ".")
    *suites, test = [module[: -len(".py")] if module.endswith(".py") else module, *parts]
    return f"{'.'.join(suites)}::{test}{bracket}{parameters}".lstrip(":")
