"""Markers are written and removed without touching anything else."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.design.marker_edits import with_megafile_flag, without_marker, without_megafile_flag
from coase.design.markers import MegafileFlag, markers_in
from coase.syntax.errors import syntax_errors

FLAGGED = {
    "a.py": "#!/usr/bin/env python\n# -*- coding: utf-8 -*-\n# @megafile: big\n# Licence.\nx = 1\n",
    "a.rs": "// @megafile: big\n#![no_std]\n",
    "a.php": "<?php\n// @megafile: big\necho 1;\n",
    "a.css": "/* @megafile: big */\na {}\n",
    "a.sql": "-- @megafile: big\nselect 1;\n",
    "a.xml": '<?xml version="1.0"?>\n<!-- @megafile: big -->\n<a/>\n',
    "a.md": "---\na: 1\n---\n<!-- @megafile: big -->\n# A\n",
}


@pytest.mark.parametrize("path", FLAGGED)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_adding_and_removing_a_flag_keeps_encoding_and_line_endings(path, encoding, newline):
    lines = FLAGGED[path].replace("\n", newline).splitlines(keepends=True)
    flagged = "".join(lines).encode(encoding)
    plain = "".join(line for line in lines if "@megafile" not in line).encode(encoding)
    assert with_megafile_flag(path, plain, "big") == flagged
    assert with_megafile_flag(path, flagged, "again") == flagged
    assert without_megafile_flag(path, flagged) == plain


@pytest.mark.parametrize(
    ("path", "content"), [("a.json", b"{}"), ("a.bin", b"\0"), ("a.odd", b"x"), ("a.php", b"<p>")]
)
def test_a_file_that_cannot_hold_a_comment_is_not_flagged(path, content):
    assert with_megafile_flag(path, content, "big") is None


UNSAFE_FRAGMENTS = [
    "*/",
    "?>",
    "-->",
    "\\",
    "\n",
    "\r",
    "\0",
    "@design(x)",
    "coding: x",
    "설계",
    "`",
    " ",
]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(UNSAFE_FRAGMENTS)).map("".join))
def test_a_reason_cannot_break_out_of_its_comment(reason):
    for path, text in [("a.py", "é = 1\n"), ("a.c", "int x;\n"), ("a.css", "a {}\n")]:
        content = text.encode("latin-1")
        flagged = with_megafile_flag(path, content, reason)
        assert [type(marker) for marker in markers_in(path, flagged)] == [MegafileFlag]
        assert syntax_errors(path, flagged) == []
        assert without_megafile_flag(path, flagged) == content
    ast.parse(with_megafile_flag("a.py", b"x = 1\n", reason))


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "  # @breaking(a): why\n  # and how\nx = 1\n", "x = 1\n"),
        ("a.py", "x = 1  # @breaking(a): why\r\ny = 2\r\n", "x = 1\r\ny = 2\r\n"),
        ("a.py", "# Keep. @breaking(a): why\n", "# Keep.\n"),
        ("a.py", 'def f():\n    """@breaking(a): why"""\n', 'def f():\n    """"""\n'),
        ("a.ts", "/**\n * Keep.\n * @breaking(a): why\n * how\n */\n", "/**\n * Keep.\n */\n"),
        ("a.ts", "/*\n * @breaking(a): why\n */\nlet a;\n", "let a;\n"),
    ],
)
def test_clearing_a_breakage_keeps_the_code_and_other_comments(path, before, after):
    (marker,) = markers_in(path, before.encode())
    assert without_marker(path, before.encode(), marker).decode() == after
