import pytest

from coase.records.runs import Document
from coase.spec.changes import Changes, compare
from coase.spec.sections import Spec

ONE = "# One\n\nSay hello to\neveryone.\n\n> Be\n> kind.\n\n```py\nif x:\n    a()\nb()\n```\n\n"
TWO = (
    "# Two\n\n- Say\n  goodbye.\n\n      warmly and\n      slowly\n\nOutput:\n\n    a\n      b\n\n"
)


def changes(old, new):
    return compare(*(Spec([Document(path="SPEC.md", text=text)]) for text in (old, new)))


def test_changed_added_and_removed_sections_are_told_apart():
    new = ONE.replace("hello", "hi") + "## Three\n\nWave.\n"
    assert changes(ONE + TWO, new) == Changes(("one",), ("three",), ("two",))


@pytest.mark.parametrize(
    "new",
    [
        (ONE + TWO).replace("\n", "\r\n"),
        (ONE + TWO)
        .replace("to\n", "to ")
        .replace("Say hello", "Say\nhello")
        .replace("\n> k", " k"),
        (ONE + TWO).replace("\n  goodbye", " goodbye").replace("# Two", "Two\n==="),
        (ONE + TWO).replace("\n", "  \n"),
        TWO + ONE,
    ],
)
def test_rewrapping_line_endings_and_order_change_nothing(new):
    assert not changes(ONE + TWO, new)


def test_the_layout_of_code_counts():
    assert changes(ONE + TWO, ONE.replace("b()", "    b()") + TWO).changed == ("one",)
    assert changes(ONE + TWO, ONE + TWO.replace("      b", "    b")).changed == ("two",)


def test_a_comparison_sign_that_starts_a_line_counts():
    assert changes("# A\nsize\n>= 3\n", "# A\nsize\n= 3\n").changed == ("a",)
