"""Reads JUnit XML."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element


def cases(root: Element) -> Iterator[tuple[str, str]]:
    """Yields each test's name and status."""
    for case in root.iter("testcase"):
        outcomes = {child.tag for child in case}
        name = "::".join(filter(None, map(case.get, ("classname", "name"))))
        if outcomes & {"failure", "error"}:
            yield name, "failed"
        else:
            yield name, "skipped" if "skipped" in outcomes else "passed"
