"""Decision files are read as people and other tools write them, and written back safely."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from coase.design.decisions import (
    Decision,
    DecisionStatus,
    parse_decision,
    read_decision,
    render_decision,
)
from coase.design.front_matter import with_fields
from coase.records.text import printable

PATH = "docs/decisions/rows.md"
ROWS = """\
---
topic: row encoding
status: accepted          # proposed, accepted, superseded
version: 2
scope: ["src/**"]
owner: run/task
---
# Rows are length-prefixed

Because.
"""
EXPECTED = Decision(
    "rows",
    PATH,
    "Rows are length-prefixed",
    "row encoding",
    version=2,
    scope=("src/**",),
    owner="run/task",
    text="Because.",
)


@pytest.mark.parametrize(
    "content",
    [
        ROWS.encode(),
        ROWS.replace("\n", "\r\n").encode("utf-8-sig"),
        ROWS.encode("utf-16"),
        ROWS.replace("status: accepted", "Status: ACCEPTED").encode(),
        ROWS.replace("version: 2", "version:\tv2").encode(),
        ROWS.replace('["src/**"]', "\n  - src/**").encode(),
        ROWS.replace('["src/**"]', "src/**").encode(),
        ("\n" + ROWS.replace("\n", "  \n")).encode(),
    ],
)
def test_a_decision_reads_the_same_however_it_was_saved(content):
    file = read_decision(PATH, content)
    assert (file.decision, file.problems) == (EXPECTED, ())


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("accepted  ", "acepted", 3, "Did you mean `accepted`?"),
        ("accepted  ", "superseded", 3, "`superseded-by`"),
        ("version: 2", "version: two", 4, "whole number"),
        ("version: 2", "version: 0", 4, "whole number"),
        ("version: 2", "verison: 2", 4, "Did you mean `version`?"),
        ("version: 2", "version: 2\nversion: 3", 5, "set twice"),
        ("version: 2", "superseded-by: other", 4, "`status: superseded`"),
        ("row encoding", "rows: on disk", 2, "not YAML"),
        ("row encoding", "[a, b]", 2, "one value"),
        ("row encoding", "[" * 5000, 2, "not YAML"),
        ('["src/**"]', "{a: b}", 5, "list of globs"),
        ("task\n---", "task", 1, "is not closed"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_problem_is_reported_on_its_line(old, new, line, words):
    (problem,) = read_decision(PATH, ROWS.replace(old, new).encode()).problems
    assert problem.line == line
    assert words in problem.message


@pytest.mark.parametrize(
    ("text", "status", "successor"),
    [
        ("# 1. T\n\n## Status\n\nAccepted\n\nSupercedes [0. S](0000-s.md)\n", "accepted", None),
        ("# 1. T\n\n## Status\n\nSuperceded by [2. U](0002-u.md)\n", "superseded", "0002-u"),
        ("# T\n\n- Status: superseded by [u](../x/0002-u.md)\n", "superseded", "0002-u"),
        ("# T\n\n* **Status:** Deprecated\n", "deprecated", None),
        ("---\nstatus: superseded by ADR-0002\n---\n# T\n", "superseded", "ADR-0002"),
        ("---\nstatus: on hold\n---\n# T\n", "proposed", None),
        ("---\ndate: {when: [\n---\n# T\n```\nstatus: rejected\n```\n", "accepted", None),
    ],
)
def test_records_of_other_tools_are_read_as_they_are(text, status, successor):
    file = read_decision("doc/adr/0001-t.md", text.encode())
    assert (file.decision.status, file.decision.superseded_by) == (status, successor)
    assert file.problems == ()


TRICKY_TEXT = st.text() | st.lists(
    st.sampled_from(["---", "\n", "# ", ": ", "null", '"', "\\", "## Status\nx", "\t", "\x85"])
).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    title=TRICKY_TEXT, topic=TRICKY_TEXT, text=TRICKY_TEXT, scope=st.lists(TRICKY_TEXT, max_size=2)
)
@example(title="", topic="\xa0", text="", scope=["\\\xa0"])
def test_any_text_round_trips(title, topic, text, scope):
    written = Decision("rows", PATH, title, topic, scope=tuple(scope), text=text)
    file = read_decision(PATH, render_decision(written).encode())
    assert file.problems == ()
    assert (file.decision.topic, file.decision.scope) == (topic, tuple(scope))
    assert file.decision.status is DecisionStatus.ACCEPTED
    assert file.decision.text.strip() == printable(text).strip()
    assert render_decision(file.decision) == render_decision(written)


def test_changing_fields_keeps_every_other_byte():
    before = ROWS.replace('["src/**"]', "\n  - a\n  - b").replace("\n", "\r\n")
    changes = {"status": DecisionStatus.SUPERSEDED, "superseded-by": "new", "scope": None}
    after = ROWS.replace("status: accepted", "status: superseded").replace(
        'scope: ["src/**"]\n', ""
    )
    after = after.replace("task\n", "task\nsuperseded-by: new\n").replace("\n", "\r\n")
    assert with_fields(before.encode("utf-16"), changes) == after.encode("utf-16")


def test_setting_a_field_adds_missing_front_matter():
    changed = with_fields(b"# T\n\n- Status: proposed\n", {"version": 2})
    decision = parse_decision("doc/adr/0001-t.md", changed)
    assert (decision.version, decision.status, decision.title) == (2, DecisionStatus.PROPOSED, "T")


def test_a_title_may_follow_a_no_break_space():
    assert parse_decision("a.md", "#\xa0Use cents\n".encode()).title == "Use cents"
