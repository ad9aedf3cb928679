import pytest

from coase.records.runs import Document
from coase.spec.changes import section_diff, sections_differ
from coase.spec.sections import Spec

ONE = "# One\n\nSay hello to\neveryone.\n\n> Be\n> kind.\n\n```py\nif x:\n    a()\nb()\n```\n\n"
TWO = (
    "# Two\n\n- Say\n  goodbye.\n\n      warmly and\n      slowly\n\nOutput:\n\n    a\n      b\n\n"
)


def sections(text):
    return Spec([Document(path="SPEC.md", text=text)]).sections


def changes(old, new):
    after = sections(new)
    return tuple(id for id, each in sections(old).items() if sections_differ(each, after[id]))


def test_a_diff_shows_each_changed_line_with_context():
    old, new = (sections(text)["one"] for text in (ONE, ONE.replace("hello", "hi")[:-9] + "```"))
    assert (
        section_diff(old, new)
        == " \n-Say hello to\n+Say hi to\n everyone.\n...\n     a()\n-b()\n ```"
    )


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


def test_reindenting_code_is_a_change():
    assert changes(ONE + TWO, ONE.replace("b()", "    b()") + TWO) == ("one",)
    assert changes(ONE + TWO, ONE + TWO.replace("      b", "    b")) == ("two",)


def test_a_leading_comparison_sign_is_not_taken_for_a_quote():
    assert changes("# A\nsize\n>= 3\n", "# A\nsize\n= 3\n") == ("a",)


@pytest.mark.parametrize(
    ("path", "old", "new", "differs"),
    [
        ("api.yaml", "a:\n  b: 1\n  c: 2\n", "a:\n  b: 1\nc: 2\n", True),
        ("api.yaml", "a:\n  b: 1\n", "a:\r\n\r\n  b: 1  \r\n", False),
        ("tasks.md", "# Tasks\n- [ ] Pay\n", "# Tasks\n- [x] Pay\n", False),
    ],
)
def test_a_contracts_indents_count_and_a_tick_does_not(path, old, new, differs):
    [before], [after] = (Spec([Document(path=path, text=x)]).sections.values() for x in (old, new))

    assert sections_differ(before, after) == differs
