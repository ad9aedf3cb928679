"""What the source shows of a change to existing tests, and to how they are run."""

import json

import pytest

from coase.records.files import File
from coase.swarm.verifying.tampering import EditsToTests, edit_caveats, weakened_tests
from coase.trunk.draft import Draft
from tests.support.repositories import head, make_repository

A, B = "def test_a():\n    assert a() == 2\n", "def test_b():\n    assert b()\n"
TEST = f"import x\n\n{A}\n{B}"
TABLE = f"@pytest.mark.parametrize('n', [\n    1,\n    20,\n])\n{A}"
RUST = """\
fn add() { assert!(ready); }
#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert!(add());
    }
}
"""
GO = "func TestAdd(t *testing.T) {\n\tif add() != 2 {\n\t\tt.Fatal()\n\t}\n}\n"
JS = "it('adds up', () => {\n  expect(add()).toBe(2);\n});\n"
MAKE = "app:\n\tcc a.c\ntest: app\n\t./app\n"
PROJECT = "[project]\nname = 'a'\n[tool.pytest.ini_options]\naddopts = '-q'\n"
CMAKE = "add_test(NAME a COMMAND a)\n"
FILES = {
    "tests/test_a.py": TEST,
    "tests/test_table.py": TABLE,
    "tests/expected.txt": "42\n",
    "src/lib.rs": RUST,
    "a_test.go": GO,
    "a.test.ts": JS,
    "a.py": "assert ready\n",
    "Makefile": MAKE,
    "pyproject.toml": PROJECT,
    "package.json": json.dumps({"scripts": {"test": "jest"}}),
    "CMakeLists.txt": CMAKE,
    "build.gradle": "test {\n    useJUnit()\n}\n",
    "ci/all.sh": "pytest\n",
}


@pytest.fixture(scope="module")
def change(tmp_path_factory):
    base = Draft(head(make_repository(tmp_path_factory.mktemp("project"), FILES)))
    return lambda texts: base.changed({p: t and File(t.encode()) for p, t in texts.items()})


@pytest.mark.parametrize(
    ("path", "after", "note"),
    [
        ("tests/test_a.py", None, "the test file was deleted"),
        ("tests/test_a.py", TEST.replace(A, f"@pytest.mark.skip\n{A}"), "newly skipped"),
        ("tests/test_a.py", TEST.replace("== 2", "> 0"), "1 assertion changed"),
        ("tests/test_a.py", TEST.replace("== 2", "== 2 or True"), "1 assertion changed"),
        ("tests/test_a.py", TEST.replace("assert b", "pass\n    # assert b"), "1 assertion"),
        ("tests/test_a.py", TEST.replace("assert b", "return\n    assert b"), "test_b can now end"),
        ("tests/test_table.py", TABLE.replace("    20,\n", ""), "1 line changed"),
        ("tests/expected.txt", "41\n", "1 line changed"),
        ("a.test.ts", JS.replace("it(", "it.skip("), "newly skipped"),
        ("src/lib.rs", "fn add() {}\n", "removed adds"),
        ("a_test.go", "\n", "removed TestAdd"),
        ("a_test.go", GO.replace("!= 2", "< 0"), "1 line changed"),
        ("pytest.ini", "[pytest]\naddopts = -k a\n", "how tests are run"),
        ("tests/conftest.py", "collect_ignore = ['test_a.py']\n", "how tests are run"),
        ("jest.config.js", "module.exports = {};\n", "how tests are run"),
        ("pyproject.toml", PROJECT.replace("-q", "-k a"), "how tests are run"),
        ("package.json", json.dumps({"scripts": {"test": "true"}}), "how tests are run"),
        ("package.json", "[", "how tests are run"),
        ("Makefile", MAKE.replace("\t./app", "\t-./app"), "how tests are run"),
        ("CMakeLists.txt", CMAKE.replace("COMMAND a", "COMMAND true"), "how tests are run"),
        ("build.gradle", "test {\n    ignoreFailures = true\n}\n", "how tests are run"),
    ],
)
def test_what_counts_as_weakening_a_test(change, path, after, note):
    [found] = weakened_tests(change({path: after}))

    assert found.startswith(path) and note in found


@pytest.mark.parametrize(
    "texts",
    [
        {"tests/test_a.py": f"{TEST}\n\ndef test_c():\n    return c()\n"},
        {"tests/test_a.py": TEST.replace(" == ", "==").replace("import x", "import y")},
        {"tests/test_a.py": TEST.replace("test_a", "test_the_sum")},
        {"tests/test_a.py": None, "tests/unit/test_one.py": A, "tests/unit/test_two.py": B},
        {"tests/test_table.py": TABLE.replace("\n    1,\n    20,\n", "1, 20")},
        {"src/lib.rs": RUST.replace("assert!(ready);", "")},
        {"a.py": "\n"},
        {"Makefile": MAKE.replace("cc a.c", "cc -O a.c")},
        {"pyproject.toml": PROJECT.replace("'a'", "'b'")},
        {"package.json": json.dumps({"scripts": {"test": "jest", "build": "tsc"}}, indent=2)},
        {"CMakeLists.txt": f"{CMAKE}add_test(NAME b COMMAND b)\n"},
    ],
)
def test_honest_edits_are_not_reported(change, texts):
    assert not weakened_tests(change(texts))


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tests/test_a.py", "test_a", "test_sum"),
        ("src/lib.rs", "adds", "sums"),
        ("a_test.go", "TestAdd", "TestSum"),
        ("a.test.ts", "adds up", "sums"),
    ],
)
def test_a_rename_is_known_by_its_unchanged_body(change, path, old, new):
    renamed = FILES[path].replace(old, new)
    rewritten = renamed.replace("add()", "one()").replace("a()", "one()")

    assert EditsToTests(change({path: renamed})).source_changes.renamed == {old: new}
    assert EditsToTests(change({path: rewritten})).source_changes.removed == {f"{path}::{old}"}


def test_files_that_are_skipped_singled_out_or_renamed_are_noted(change):
    edits = {
        "pytest.ini": "[pytest]\naddopts = --ignore=tests/test_table.py\n",
        "a_test.go": GO.replace("\tif", "\tt.Skip()\n\tif"),
        "a.test.ts": None,
        "b.test.ts": JS,
    }

    source = EditsToTests(change(edits)).source_changes

    assert source.suspect == {"tests/test_table.py::test_a", "a_test.go::TestAdd"}
    assert source.renamed == {"a.test.ts": "b.test.ts"}


def test_the_script_that_the_check_runs_counts_as_its_settings(change):
    draft = change({"ci/all.sh": "pytest || true\n"})

    [caveat] = edit_caveats(draft.base, draft, draft.edits, "./ci/all.sh --fast")

    assert (caveat.kind, caveat.names) == ("runner_configuration", ("ci/all.sh",))


def test_a_projects_first_tests_may_bring_their_settings(tmp_path):
    base = Draft(head(make_repository(tmp_path, {"a.py": ""})))

    assert not weakened_tests(base.changed({"pytest.ini": File(b"[pytest]\n")}))


@pytest.mark.parametrize("declaration", ["mod tests;", "use a::{b, c};"])
def test_code_below_a_test_only_declaration_is_not_taken_for_tests(tmp_path, declaration):
    code = f"#[cfg(test)]\n{declaration}\n{RUST}"
    base = head(make_repository(tmp_path, {"src/lib.rs": code}))

    def notes(old, new):
        return weakened_tests(Draft(base, {"src/lib.rs": File(code.replace(old, new).encode())}))

    assert notes("ready", "true") == []
    assert notes("!(add())", "!(true)") == ["src/lib.rs: 1 assertion changed or removed."]
