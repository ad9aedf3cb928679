"""Each test's result, from the JUnit XML that a check wrote."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import ParseError

from defusedxml import ElementTree

from coase.checkouts import disk
from coase.checkouts.files.tree import WorkTree

_MAX_REPORT_BYTES = 100 << 20
_USUAL_PLACES = (
    "*.xml",
    "reports/*.xml",
    "test-reports/*.xml",
    "test-results/*.xml",
    "test-results/*/*.xml",
    "build/*.xml",
    "build/test-results/*/*.xml",
    "*/build/test-results/*/*.xml",
    "target/nextest/*/*.xml",
    "target/surefire-reports/*.xml",
    "*/target/surefire-reports/*.xml",
)


class Reports:
    """Made before a check starts, so that a report from an earlier one is not taken for its own."""

    def __init__(self, root: Path, offered: Iterable[Path]) -> None:
        self._root = root
        self._offered = list(offered)
        self._old = self._written()
        for path in self._offered:
            disk.remove(path)

    def tests(self, tree: WorkTree) -> dict[str, bool] | None:
        new = sorted({path for path, _ in self._written() - self._old})
        files = [disk.read(path, _MAX_REPORT_BYTES) for path in self._offered]
        files += [tree.read(path, _MAX_REPORT_BYTES) for path in new]
        reports = [cases for file in files if file and (cases := _cases(file.content)) is not None]
        tests: dict[str, bool] = {}
        for cases in reports:
            for name, passed in cases:
                tests[name] = passed and tests.get(name, True)
        return tests if reports else None

    def _written(self) -> set[tuple[str, int]]:
        return {
            (str(path.relative_to(self._root)), found.st_ctime_ns)
            for place in _USUAL_PLACES
            for path in self._root.glob(place)
            if (found := disk.status(path))
        }


def _cases(content: bytes) -> list[tuple[str, bool]] | None:
    try:
        root = ElementTree.fromstring(content)
    except (ParseError, ValueError, LookupError):
        return None
    if root.tag not in ("testsuites", "testsuite"):
        return None
    cases = []
    for case in root.iter("testcase"):
        outcomes = {child.tag for child in case}
        passed = outcomes.isdisjoint(("failure", "error"))
        if not passed or "skipped" not in outcomes:
            cases.append(("::".join(filter(None, map(case.get, ("classname", "name")))), passed))
    return cases
