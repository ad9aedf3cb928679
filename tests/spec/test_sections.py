import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.records.runs import Document
from coase.spec.sections import Spec
from coase.spec.splitter import PART_CHARACTERS

SHOP = """\
Read this first.

# Shop

## Prices & `tax`

Prices are in cents.
Tax is added last.

### Examples

One and two.

## Returns

```sh
# not a heading
```

### Examples

Three.
"""


def spec(text=SHOP, path="SPEC.md", selection=None):
    return Spec([Document(path=path, text=text, selection=selection)])


def ids_and_parents(spec):
    return [(each.id, each.parent) for each in spec.sections.values()]


def test_headings_make_a_tree_with_unique_ids():
    assert ids_and_parents(spec()) == [
        ("preamble", None),
        ("shop", None),
        ("prices-tax", "shop"),
        ("examples", "prices-tax"),
        ("returns", "shop"),
        ("returns-examples", "returns"),
    ]
    prices = spec().sections["prices-tax"]
    assert (prices.title, prices.level, prices.line, prices.end_line) == ("Prices & tax", 2, 5, 9)
    assert prices.text == "## Prices & `tax`\n\nPrices are in cents.\nTax is added last."


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.md", "One\n===\nx\n\nTwo\n---\nx\n> # quoted\n\nThree\n===\nx\n"),
        ("a.md", "# [One](u) {#anchor}\r\nx\r\n## *Two* ##\r\nx\r\n# Three <a id='t'></a>\r\nx"),
        ("a.md", "\ufeff# One\rx\r## Two\rx\r# Three\rx"),
        (
            "a.rst",
            "=====\n One\n=====\nx\n\n-----\n\nTwo\n=====\n\n# x\n\n=====\nThree\n=====\nx\n",
        ),
        ("a.txt", "One\n~~~\nx\n\nTwo\n^^^\nx\n\nThree\n~~~~~\nx\n"),
        ("stdin", "# One\nx\n## Two\nx\n# Three\nx\n"),
    ],
)
def test_each_way_to_write_a_heading_is_read(path, text):
    assert ids_and_parents(spec(text, path)) == [("one", None), ("two", "one"), ("three", None)]


def test_numbered_headings_in_plain_text_are_distinguished_from_lists():
    text = "1.  Scope\n\n1.1.  Terms\n\nx\n\f\n1. Add eggs.\n\n2 eggs\n\nAppendix A. Notes\n\nx\n"
    found = spec(text, "rfc.txt")
    assert ids_and_parents(found) == [
        ("1-scope", None),
        ("1-1-terms", "1-scope"),
        ("appendix-a-notes", None),
    ]
    assert found.sections["appendix-a-notes"].line == 11


def test_a_numbered_list_in_plain_text_is_one_section():
    text = "Build a shop.\n\n1. Add a cart\n\n2. Add a till\n\n3. Add tests\n\nThanks.\n"
    assert ids_and_parents(spec(text, "wish.txt")) == [("wish", None)]


def test_front_matter_comments_and_badges_need_no_task():
    found = spec("---\ntitle: Shop\n---\n<!-- draft -->\n[![CI](ci.svg)](ci)\n# One\nx\n")
    assert list(found.sections) == ["preamble", "one"]
    assert found.uncovered(found.wanted, []) == ["one"]


def test_a_title_in_any_writing_system_gets_an_id():
    found = spec("# 価格\nx\n# हिन्दी\nx\n# What's 3.1?\nx\n# ***\nx\n# ***\nx\n")
    assert list(found.sections) == ["価格", "हिन्दी", "whats-3-1", "section", "spec-section"]


@pytest.mark.parametrize(
    "name", ["prices-tax", "#prices--tax", "Prices & tax", "SPEC.md#prices-tax"]
)
def test_a_section_is_found_by_any_likely_name(name):
    assert spec().find(name).id == "prices-tax"


def test_an_id_beats_a_title_and_punctuation_tells_titles_apart():
    found = spec("# C\nx\n# C++\nx\n# C#\nx\n# 1.11\nx\n# 11.1\nx\n")
    titles = ["C", "C++", "C#", "1.11", "11.1"]
    assert [found.find(title).title for title in titles] == titles


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean `returns`"):
        spec().find("retruns")


def test_a_range_covers_nothing_beyond_its_end():
    assert spec().resolve(["examples..returns", "Shop"]) == ["examples", "returns", "shop"]
    assert spec().resolve(["preamble..prices-tax"]) == ["preamble", "prices-tax"]


def test_reading_a_range_includes_the_heading_that_it_starts_with():
    text = spec().read("shop..prices-tax")
    assert re.findall(r"\[section (.*)]", text) == ["shop", "prices-tax", "examples"]


def test_a_documents_path_names_all_of_it():
    found = Spec([Document(path=path, text="# One\n## Part\n# Two\n") for path in ("a.md", "b.md")])
    assert [found.sections[id].path for id in found.expand(found.resolve(["b.md"]))] == ["b.md"] * 3


def test_text_includes_subsections_labelled_with_their_ids():
    text = spec().read("prices-tax")
    assert re.findall(r"\[section (.*)]", text) == ["prices-tax", "examples"] and "One and" in text


def test_a_selection_sets_what_is_wanted_and_the_rest_stays_readable():
    found = spec(selection=(8, 10))
    assert found.wanted == ("prices-tax", "examples")
    brief = found.brief(found.wanted, 1000)
    assert "Tax is added" in brief and "in cents" not in brief and "One and" not in brief
    assert "in cents" in found.read("prices-tax") and "Three" in found.brief(
        ["returns-examples"], 99
    )


def test_one_file_may_have_several_selections():
    found = Spec(Document(path="a.md", text=SHOP, selection=each) for each in [(1, 1), (22, 22)])
    assert found.wanted == ("preamble", "returns-examples") and len(found.sections) == 6


def test_only_the_topmost_sections_with_text_are_uncovered():
    found = spec()
    assert found.uncovered(found.wanted, []) == ["preamble", "prices-tax", "returns"]
    assert found.uncovered(found.wanted, ["preamble", "examples", "returns"]) == ["prices-tax"]
    assert found.uncovered(["examples"], ["shop"]) == []


def test_setting_aside_a_partly_built_section_leaves_its_other_subsections_uncovered():
    found = spec("# Shop\nBy us.\n## Prices\nx\n## Returns\nx\n### Late\nx\n")
    assert found.uncovered(found.wanted, ["prices"], ["shop"]) == ["returns"]
    assert found.uncovered(found.wanted, ["prices"], ["shop", "returns"]) == []


def test_a_long_section_is_split_into_subsections():
    found = spec("# Long\n\n" + "".join(f"Rule {n} holds. {'Word ' * 99}\n\n" for n in range(200)))
    assert found.expand(["long"]) == list(found.sections) and "long-part-7" in found.sections
    assert max(len(each.text) for each in found.sections.values()) < 2 * PART_CHARACTERS
    assert all(found.read("long").count(f"Rule {n} ") == 1 for n in range(200))


def test_800_chapters_are_each_named_in_20000_characters():
    found = spec("".join(f"# Chapter {n}\n\n{'Words fill the page. ' * 9}\n\n" for n in range(800)))
    brief = found.brief(found.wanted, 20_000)
    assert len(brief) <= 20_000 and re.findall(r"chapter-\d+", brief) == list(found.sections)


@pytest.mark.parametrize("limit", [300, 1000, 5000, 20_000])
def test_a_folded_outline_still_reaches_every_section(limit):
    chapters = (f"## Chapter {n}\nx\n### Syntax\nx\n### Meaning\nx\n" for n in range(800))
    found = spec("# Manual\n" + "".join(chapters))
    outline = found.outline(limit)
    names = re.findall(r"^ +(chapter[\w.-]+)", outline, re.MULTILINE)
    assert limit / 3 < len(outline) <= limit
    assert found.expand(found.resolve(names)) == list(found.sections)[1:]


PIECES = [
    "# A",
    "## A",
    "### a 2",
    "# A-2",
    "#",
    "===",
    "---",
    "```",
    "",
    "text",
    "1. B",
    " ",
    "a: b",
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.sampled_from(PIECES)),
    st.sampled_from(["a.md", "a.rst", "a.txt"]),
    st.integers(0, 300),
)
def test_every_line_is_in_exactly_one_section_and_any_outline_fits(lines, path, limit):
    found = spec("\n".join(lines), path)
    kept = [line for each in found.sections.values() for line in each.text.split("\n")]
    assert list(filter(str.strip, kept)) == list(filter(str.strip, lines))
    assert len(found.outline(limit)) <= limit
