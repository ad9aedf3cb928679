"""The index checks citations against decisions, in whatever order the files are added."""

import dataclasses
import itertools

import pytest

from coase.config.settings import CheckSettings
from coase.workspace.index import CheckIndex
from coase.workspace.roots import DefaultCheckOptions
from tests.support.decisions import OLD, ROWS, ROWS_PATH, decision

LONG = "x = 1\n" * 1001


def index_of(files, **settings):
    index = CheckIndex(CheckSettings(**settings))
    for path, text in files.items():
        index.update(path, text.encode() if isinstance(text, str) else text)
    return index


def codes(files, **settings):
    return [(each.path, each.code) for each in index_of(files, **settings).findings()]


@pytest.mark.parametrize(
    ("citation", "code", "words"),
    [
        ("rows", "stale-reference", "cites `rows` v1, but it is at v2"),
        ("rows v3", "stale-reference", "cites `rows` v3, but it is at v2"),
        ("rowz v2", "unknown-decision", "Did you mean `rows`?"),
        ("ROWS v2", "unknown-decision", "Did you mean `rows`?"),
        ("old", "superseded-decision", "cite `rows v2`"),
        ("dropped", "superseded-decision", "is rejected"),
    ],
)
def test_a_bad_citation_is_an_error_that_says_how_to_fix_it(citation, code, words):
    dropped = {"docs/decisions/dropped.md": decision("dropped", "status: rejected")}
    (finding,) = index_of(ROWS | OLD | dropped | {"a.py": f"# @design({citation})"}).findings()
    assert (finding.code, finding.severity) == (code, "error")
    assert words in finding.message


def test_changing_or_removing_a_decision_updates_findings_on_its_citations():
    index = index_of(ROWS | {"a.py": "# @design(rows v2)"})
    assert index.findings() == []
    index.update(ROWS_PATH, decision("rows", "version: 3").encode())
    assert [each.code for each in index.findings("a.py")] == ["stale-reference"]
    index.update(ROWS_PATH, None)
    assert [each.code for each in index.findings("a.py")] == ["unknown-decision"]
    assert list(index.citing("rows")) == ["a.py"]
    index.update("a.py", b"")
    assert index.findings() == [] and index.paths == set()


@pytest.mark.parametrize(
    ("path", "text", "conflicts"),
    [
        ("docs/decisions/too.md", decision("ROWS."), True),
        ("docs/decisions/storage/rows.md", decision("other"), True),
        ("docs/decisions/too.md", decision("rows", "status: proposed"), False),
        ("packages/a/docs/decisions/rows.md", decision("rows"), False),
    ],
)
def test_accepted_decisions_of_one_project_conflict_on_a_topic_or_an_id(path, text, conflicts):
    both = sorted((each, "conflicting-decisions") for each in (path, ROWS_PATH))
    assert codes(ROWS | {path: text}) == (both if conflicts else [])


def test_a_package_s_own_decision_is_the_one_that_its_code_cites():
    files = {
        "lib/a/docs/adr/rows.md": decision("rows", "version: 5"),
        "lib/a/x.py": "# @design(rows v5)",
        "lib/b/x.py": "# @design(rows v2)",
    }
    assert codes(ROWS | files) == []


def test_a_successor_must_exist_and_must_not_form_a_cycle():
    def superseded(name, by):
        text = decision(name, "status: superseded", f"superseded-by: {by}")
        return {f"docs/decisions/{name}.md": text}

    files = superseded("a", "b") | superseded("b", "a") | superseded("c", "gone")
    found = index_of(files | {"x.py": "# @design(a)"}).findings()
    assert [each.code for each in found] == [*["invalid-decision"] * 3, "superseded-decision"]
    assert "a -> b -> a" in found[0].message


def test_an_invalid_decision_is_reported_once_and_not_at_its_citations():
    files = {ROWS_PATH: decision("rows", "version: two"), "a.py": "# @design(rows v2)"}
    assert codes(files) == [(ROWS_PATH, "invalid-decision")]


def test_plain_citations_of_records_only_warn():
    records = {
        "doc/adr/0001-a.md": "# 1. A\n\n## Status\n\nSuperceded by [2. B](0002-b.md)\n",
        "doc/adr/0002-b.md": "# 2. B\n\n## Status\n\nAccepted\n",
        "doc/adr/template.md": "---\nstatus: '{status}'\n---\n<!-- As in ADR-0005. -->\n",
    }
    source = {"a.py": "# ADR-1\n# ADR-0002 @design(0002-b) @design(ADR-2)\n# ADR-3\n"}
    found = index_of(records | source).findings()
    assert [(each.line, each.code, each.severity) for each in found] == [
        (1, "superseded-decision", "warning"),
        (3, "unknown-decision", "warning"),
    ]
    assert codes({"a.py": "# ADR-3 is in another repository"}) == []


@pytest.mark.parametrize(
    "setting", [(".adr-dir", "notes/why\n"), (".log4brains.yml", "a:\n  adrFolder: ./notes/why\n")]
)
def test_a_folder_that_another_tool_names_is_found_in_any_order(setting):
    files = [setting, ("notes/why/0001-a.md", "# A\n"), ("a.py", "# @design(0001-a)")]
    for order in itertools.permutations(files):
        assert codes(dict(order)) == []
    assert codes(dict(files[1:])) == [("a.py", "unknown-decision")]


def test_the_folder_of_decisions_is_a_setting():
    files = {"why/rows.md": decision("rows"), "a.py": "# @design(rows)"}
    assert codes(files, decisions="./why/") == []


def test_a_korean_id_matches_a_file_name_that_macos_decomposed():
    files = {"docs/decisions/\u1112\u1162\u11bc.md": decision("x"), "a.py": "# @design(행)"}
    assert codes(files) == []


def test_only_code_over_the_limit_is_a_megafile():
    files = {"at.py": LONG[6:], "over.py": LONG.rstrip(), "wide.py": LONG.encode("utf-16")}
    files |= {"data.json": "1\n" * 2000, "spec.md": LONG, "a.csv": LONG}
    assert codes(files) == [("over.py", "megafile"), ("wide.py", "megafile")]


@pytest.mark.parametrize(
    ("path", "head"),
    [
        ("vendor/a.py", ""),
        ("web/node_modules/a/b.py", ""),
        ("pnpm-lock.yaml", ""),
        ("uv.lock", ""),
        ("a_pb2.py", ""),
        ("a.py", "# Code generated by a tool. DO NOT EDIT.\n"),
        ("a.py", "# Licence\n# @generated\n"),
        ("a.py", "\0"),
        ("excluded/a.py", ""),
    ],
)
def test_vendored_generated_and_excluded_files_are_skipped(path, head):
    assert codes({path: f"{head}# @design(nowhere)\n{LONG}"}, exclude=["excluded"]) == []


@pytest.mark.parametrize("path", ["vendor.py", "clock.json", "file-lock", "lock.py"])
def test_a_name_that_only_resembles_a_skipped_one_is_read(path):
    assert codes({path: "// @design(nowhere)" if ".json" in path else "# @design(nowhere)"})


def test_default_options_match_the_default_settings():
    assert dataclasses.asdict(DefaultCheckOptions()) == CheckSettings().model_dump() | {
        "exclude": ()
    }
