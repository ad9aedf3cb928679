import re


def test_every_test_that_the_safety_page_names_is_there(pytestconfig):
    root = pytestconfig.rootpath
    named = re.findall(r"`([\w/]+/test_\w+\.py)`", (root / "docs/safety.md").read_text())
    assert named and [each for each in named if not (root / "tests" / each).is_file()] == []
