"""Reads each test's result from the reports that a check wrote."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import ParseError

from defusedxml import ElementTree

from coase.checkouts import disk
from coase.checkouts.ecosystems.registry import ECOSYSTEMS
from coase.checkouts.files.tree import CheckoutTree
from coase.checkouts.slots import CheckoutSlot
from coase.records.results import TestStatus

_MAX_BYTES = 100 << 20
_PRECEDENCE = ("skipped", "passed", "failed")
_GLOBS = [glob for each in ECOSYSTEMS for glob in each.report_globs]
_REQUESTS = [(each.report_name, each.request_report) for each in ECOSYSTEMS if each.report_name]


class ReportReader:
    """Create this before a check starts, so that it can ignore the reports of earlier checks."""

    def __init__(self, slot: CheckoutSlot, user_variables: Mapping[str, str]) -> None:
        self._root = slot.tree
        self._requested = {slot.scratch / name: request for name, request in _REQUESTS}
        self._old = self._find()
        self.variables: dict[str, str | Path] = {}  # These make test runners write reports.
        for path, request in self._requested.items():
            disk.remove(path)
            self.variables.update(request(path, user_variables))

    def read(self, tree: CheckoutTree) -> dict[str, TestStatus] | None:
        """Returns each test's status, or None if the check wrote no report."""
        files = [disk.read(path, _MAX_BYTES) for path in self._requested]
        files += [tree.read(path, _MAX_BYTES) for path, _ in sorted(self._find() - self._old)]
        parsed = (_parse_junit(file.content) for file in files if file)
        reports = [cases for cases in parsed if cases is not None]
        tests: dict[str, TestStatus] = {}
        for cases in reports:
            for name, status in cases:
                tests[name] = max(status, tests.get(name, status), key=_PRECEDENCE.index)
        return tests if reports else None

    def _find(self) -> set[tuple[str, int]]:
        """Finds the path and change time of each report in the tree."""
        return {
            (str(path.relative_to(self._root)), found.st_ctime_ns)
            for glob in _GLOBS
            for path in self._root.glob(glob)
            if (found := disk.status(path))
        }


def _parse_junit(content: bytes) -> list[tuple[str, TestStatus]] | None:
    """Returns each test and its status, or None if this is not JUnit XML."""
    try:
        root = ElementTree.fromstring(content)
    except (ParseError, ValueError, LookupError):
        return None
    if root.tag not in ("testsuites", "testsuite"):
        return None
    cases: list[tuple[str, TestStatus]] = []
    for case in root.iter("testcase"):
        outcomes = {child.tag for child in case}
        name = "::".join(filter(None, map(case.get, ("classname", "name"))))
        if outcomes & {"failure", "error"}:
            cases.append((name, "failed"))
        else:
            cases.append((name, "skipped" if "skipped" in outcomes else "passed"))
    return cases
