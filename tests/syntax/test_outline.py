"""Outlines name what a file defines, in each language with a grammar."""

import pytest

from coase.syntax.outline import outline, uses
from coase.syntax.source import Source

SAMPLES = {
    "a.py": (
        "LIMIT = 1\nclass Row:\n    size: int\n    @lru\n    def pack(self):\n        local = 1\n",
        "LIMIT Row .size .pack",
    ),
    "a.js": (
        "export const f = () => { let local; };\nclass A { x = 1; m() {} }\nfunction g() {}\n",
        "f A .x .m g",
    ),
    "a.ts": (
        "interface I { m(): void }\ntype T = 1;\nenum E { A }\nnamespace N { export let v = 1 }\n",
        "I .m T E N .v",
    ),
    "a.tsx": ("export function View() { return <p/>; }\n", "View"),
    "a.rs": ("struct S { a: u8 }\nimpl S { fn m() {} }\nconst C: u8 = 1;\n", "S .a S .m C"),
    "a.go": ("package a\ntype S struct{ A int }\nfunc (s S) M() {}\nconst C = 1\n", "S .A M C"),
    "A.java": ("class A { Row x; A() {} void m() { int local; } }\n", "A .x .A .m"),
    "a.kt": ("class A {\n    val x = 1\n    fun m() {}\n}\nobject O\n", "A .x .m O"),
    "a.c": ("#define N 1\nstruct s { row a; };\nrow *f(struct s p) { int local; }\n", "N s .a f"),
    "a.cpp": ("namespace n { class A { void m(); }; }\nvoid A::m() {}\n", "n .A ..m A::m"),
    "A.cs": ("class A { Row x; int P { get; } void M() {} }\n", "A .x .P .M"),
    "a.rb": ("module M\n  class A\n    def m; end\n  end\nend\nLIMIT = 1\n", "M .A ..m LIMIT"),
    "a.php": ("<?php\nclass A { function m() {} }\nfunction f() {}\n", "A .m f"),
    "a.swift": ("struct S {\n  let x = 1\n  func m() {}\n}\nprotocol P {}\n", "S .x .m P"),
    "a.sh": ("NAME=1\nf() { local x=1; }\n", "NAME f"),
    "a.toml": ("[tool.ruff]\nx = 1\n[[bin]]\n", "tool.ruff bin"),
    "a.md": ("# One\n```\n# code\n```\n## Two\n", "One .Two"),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_are_listed_with_their_depth_and_without_locals(path):
    text, expected = SAMPLES[path]
    found = outline(path, text.encode())
    assert " ".join("." * each.depth + each.name for each in found) == expected


def test_a_definition_has_its_lines_and_its_whole_signature():
    text = b"\ndef pack(\n    row: Row,\n    wide: bool,\n) -> bytes:\n    return b''\n"
    (pack,) = outline("a.py", text)
    assert (pack.kind, pack.line, pack.end_line) == ("function", 2, 6)
    assert pack.signature == "def pack(row: Row, wide: bool) -> bytes"


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (
            "a.rs",
            "//! No.\n\n/// A cell.\n#[derive(Eq)]\nenum V {\n  A,\n  B { n: u8, // n\n  },\n}",
            "enum V { A, B { n: u8, } }  -- A cell.",
        ),
        ("a.py", '@cache\ndef f():\n    """Once,\n    only."""\n', "def f()  -- Once, only."),
        (
            "a.ts",
            "/**\n * Kinds.\n */\nenum E {\n  A,\n  B = 2,\n}",
            "enum E { A, B = 2 }  -- Kinds.",
        ),
        ("a.c", "#include <a.h>\nint f(void);\n", "int f(void);"),
    ],
)
def test_a_description_has_the_comment_and_an_enums_variants(path, text, expected):
    assert [each.description for each in outline(path, text.encode())] == [expected]


def test_a_heading_spans_the_sections_below_it():
    found = outline("a.md", b"# One\n## Two\ntext\n# Three\n")
    assert [(each.line, each.end_line) for each in found] == [(1, 3), (2, 3), (4, 4)]


def test_files_without_a_grammar_have_no_outline():
    assert outline("a.sql", b"select 1") == outline("a.py", b"\0\1") == []


def test_a_name_is_not_used_by_comments_strings_or_longer_names():
    source = Source("a.py", "# size\n'size'\nresize(sizes)\n이름 = size(1)\n")
    assert list(uses(source, "size")) == [(3, 5)]
