"""The line merge, its handling of encodings and line endings, and its cost."""

import codecs
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest

from coase.syntax.languages import Language
from coase.syntax.merging.diff import diff
from coase.syntax.merging.files import FileConflict, Merged, merge_file
from tests.support.sides import both, sides

BY_LINE = """
    o- a = "é"
    o+ a = "è"
       b = 2
    t- c = 3
    t+ c = "ü"
    """
BY_SYNTAX = """
       a = "é"
    o+ b = "è"
    t+ c = "ü"
    """
FILE_FORMATS: dict[str, Callable[[str], bytes]] = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
    "no final newline": lambda text: text.removesuffix("\n").encode(),
}


@pytest.mark.parametrize("file_format", FILE_FORMATS)
@pytest.mark.parametrize(("method", "annotated"), [("line", BY_LINE), ("syntax", BY_SYNTAX)])
def test_a_merge_keeps_encoding_and_line_endings(
    file_format: str, method: str, annotated: str
) -> None:
    save = FILE_FORMATS[file_format]
    outcome = merge_file("m.py", *(save(side.decode()) for side in sides(annotated)))
    assert isinstance(outcome, Merged)
    assert (outcome.content, outcome.method) == (save(both(annotated).decode()), method)


@pytest.mark.parametrize("file_format", sorted(FILE_FORMATS.keys() - {"latin-1"}))
def test_one_side_may_change_encoding_or_line_endings(file_format: str) -> None:
    base, ours, theirs = sides(BY_LINE)
    outcome = merge_file("m.py", base, ours, FILE_FORMATS[file_format](theirs.decode()))
    assert outcome == Merged(FILE_FORMATS[file_format](both(BY_LINE).decode()), "line")


def test_latin_1_is_never_mixed_with_utf_8() -> None:
    outcome = merge_file("a.txt", b"a\nb\nc\n", "é\nb\nc\n".encode(), b"a\nb\n\xe9\n")
    assert isinstance(outcome, FileConflict)
    assert "encodings" in outcome.reason


def test_legacy_text_is_merged_byte_for_byte_whatever_each_side_looks_like() -> None:
    japanese, french = "ファイルを保存する".encode("cp932") + b"\xfb\xfc", b"caf\xe9"
    outcome = merge_file("a.txt", b"a\nb\nc\n", japanese + b"\nb\nc\n", b"a\nb\n%b\n" % french)
    assert outcome == Merged(b"%b\nb\n%b\n" % (japanese, french), "line")


def test_mixed_line_endings_are_left_alone() -> None:
    outcome = merge_file("a.txt", b"a\r\nb\nc\r\n", b"A\r\nb\nc\r\n", b"a\r\nb\nC\n")
    assert outcome == Merged(b"A\r\nb\nC\n", "line")
    versions = (
        b"import a\r\n%bimport z\n" % new for new in (b"", b"import b\r\n", b"import c\r\n")
    )
    expected = b"import a\r\nimport b\r\nimport c\r\nimport z\n"
    assert merge_file("m.py", *versions) == Merged(expected, "syntax")


def test_conflict_markers_are_whole_lines_with_the_files_line_ending() -> None:
    outcome = merge_file("a.txt", b"a\r\nb", b"a\r\nours", b"a\r\ntheirs")
    marked = b"a\r\n<<<<<<< ours\r\nours\r\n=======\r\ntheirs\r\n>>>>>>> theirs\r\n"
    assert outcome == FileConflict(marked, "both sides changed the same lines")


def test_a_binary_file_merges_only_if_one_side_is_unchanged() -> None:
    assert merge_file("a.png", b"\0a", b"\0a", b"\0c") == Merged(b"\0c", "line")
    outcome = merge_file("a.png", b"\0a", b"\0b", b"\0c")
    assert isinstance(outcome, FileConflict)
    assert outcome.marked is None


def test_a_file_that_both_added_merges_only_if_it_is_the_same() -> None:
    assert merge_file("m.py", b"", b"a = 1\n", b"a = 1\n") == Merged(b"a = 1\n", "line")
    marked = b"<<<<<<< ours\na = 1\n=======\nb = 1\n>>>>>>> theirs\n"
    assert merge_file("m.py", b"", b"a = 1\n", b"b = 1\n") == FileConflict(
        marked, "both sides added the file"
    )


def test_a_change_that_both_made_among_equal_lines_is_made_once() -> None:
    outcome = merge_file("a.txt", b"a\n-\nx\nx\nz\n", b"A\n-\nx\nx\nx\nz\n", b"a\n-\nx\nx\nx\nz\n")
    assert outcome == Merged(b"A\n-\nx\nx\nx\nz\n", "line")


def test_an_edit_to_a_line_that_an_addition_repeats_is_a_conflict() -> None:
    old, new = b"@a\n@b\nold\n", b"@a\n@b\nnew\n"
    assert isinstance(merge_file("a.txt", old, new + old, old.replace(b"@a", b"@A")), FileConflict)


def test_a_name_defined_twice_marks_only_its_definitions() -> None:
    base = b"a = 1\nb = 1\nc = 1\nd = 1\n"
    outcome = merge_file(
        "m.py", base, b"f = 2\n" + base.replace(b"b = 1", b"b = 2"), base + b"f = 3\n"
    )
    assert outcome == FileConflict(
        b"<<<<<<< ours\nf = 2\n=======\n>>>>>>> theirs\na = 1\nb = 2\nc = 1\nd = 1\n"
        b"<<<<<<< ours\n=======\nf = 3\n>>>>>>> theirs\n",
        "both sides define `f`",
    )


def test_edits_to_separate_functions_need_no_parse(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delattr(Language, "parse")
    base = b"function f() {\n  return 1;\n}\n\nfunction g() {\n  return 2;\n}\n"
    ours, theirs = base.replace(b"1", b"x"), base.replace(b"2", b"y")
    assert merge_file("m.js", base, ours, theirs) == Merged(ours.replace(b"2", b"y"), "line")


def test_threads_get_the_same_results() -> None:
    with ThreadPoolExecutor(4) as pool:
        outcomes = set(pool.map(lambda _: merge_file("m.py", *sides(BY_SYNTAX)), range(100)))
    assert outcomes == {Merged(both(BY_SYNTAX), "syntax")}


class Counted(int):
    """An item that counts how often it is hashed or compared."""

    uses = 0

    def __hash__(self) -> int:
        Counted.uses += 1
        return int(self)

    def __eq__(self, other: object) -> bool:
        Counted.uses += 1
        return int.__eq__(self, other)


def worst_case_inputs(kind: str, size: int) -> tuple[list[int], list[int]]:
    rng = random.Random(size)
    if kind == "two values":
        return rng.choices(range(2), k=size), rng.choices(range(2), k=size)
    if kind == "shuffled":
        return list(range(size)), rng.sample(range(size), size)
    # Each item becomes unique only once the one before it has been matched.
    chain = [each for item in range(size // 3) for each in (item + 1, item)]
    return tuple([each for item in chain for each in (item, junk)] for junk in (-1, -2))


@pytest.mark.parametrize("kind", ["two values", "shuffled", "chained"])
def test_a_diff_does_linear_work(kind: str) -> None:
    old, new = ([Counted(item) for item in side] for side in worst_case_inputs(kind, 3000))
    Counted.uses = 0
    diff(old, new)
    assert Counted.uses < 300 * (len(old) + len(new))
