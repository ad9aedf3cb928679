"""Parses JUnit XML, which many test runners can write."""

from xml.etree.ElementTree import ParseError

from defusedxml import ElementTree


def parse_junit(content: bytes) -> list[tuple[str, bool]] | None:
    """Returns each test that ran and whether it passed, or None if this is not JUnit XML."""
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
