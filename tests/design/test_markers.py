"""Markers count in comments and docstrings, and nowhere else."""

import pytest

from coase.design.markers import Breaking, Citation, MalformedMarker, MegafileFlag, markers_in

# Each cites `yes` in a comment and `no` somewhere that only looks like one.
SAMPLES = {
    "a.py": 's = "# @design(no)"  # @design(yes)\nf("""\n# @design(no)\n""")\n',
    "doc.py": 'def f():\n    """Packs. @design(yes)"""\n    g()\n    "@design(no)"\n',
    "module.py": '# A licence.\n"""\n@design(yes)\n"""\n',
    "attribute.py": 'LIMIT = 1\n"""@design(yes)"""\ndef f():\n    f"@design(no)"\n',
    "a.js": "let s = `\n// @design(no)\n`, r = /\\/\\/ @design(no)/; // @design(yes)\n",
    "a.ts": "/**\n * @design(yes)\n */\n@design(no)\nclass A {}\n",
    "a.tsx": "let v = <p>// @design(no) {/* @design(yes) */}</p>;\n",
    "a.rs": 'const S: &str = r#"\n// @design(no)"#;\n/// @design(yes)\nfn f() {}\n',
    "a.go": "package a\nvar s = `\n// @design(no)`\n// @design(yes)\n",
    "A.java": 'class A { String s = "// @design(no)"; /* @design(yes) */ }\n',
    "a.kt": 'val s = """\n// @design(no)\n"""\n// @design(yes)\n',
    "a.c": 'char *s = "/* @design(no) */"; /* @design(yes) */\n',
    "define.c": '#define A "// @design(no)"\n#define B 1 // @design(yes)\n',
    "a.cpp": 'auto s = R"(\n// @design(no)\n)"; // @design(yes)\n',
    "A.cs": 'class A { string s = @"\n// @design(no)"; }\n/// @design(yes)\n',
    "a.rb": "s = <<~X\n  # @design(no)\nX\n=begin\n@design(yes)\n=end\n",
    "a.php": "// @design(no)\n<?php\n$s = '# @design(no)'; # @design(yes)\n",
    "a.swift": 'let s = "// @design(no)"\n/* /* */ @design(yes) */\n',
    "a.sh": "cat <<X\n# @design(no)\nX\n# @design(yes)\n",
    "tool": "#!/usr/bin/env python3\ns = '''\n# @design(no)\n'''\n# @design(yes)\n",
    "a.toml": "s = '''\n# @design(no)\n'''\n# @design(yes)\n",
    "a.sql": "select '-- @design(no)'; -- @design(yes)\n",
    "a.yaml": "a: \"b # @design(no)\"\nc: d#@design(no)\ne: it's # @design(yes) isn't\n",
    "Dockerfile": "RUN echo '# @design(no)'\n# @design(yes)\n",
    "a.css": 'a { content: "/* @design(no) */" } /* @design(yes) */\n',
    "a.html": "<p>@design(no)</p>\n<!--\n@design(yes)\n-->\n",
    "a.unknown": "text @design(no)\n  ; @design(yes)\n",
    "a.md": (
        "# @design(no)\n`<!-- @design(no) -->`\n\n    <!-- @design(no) -->\n\n"
        "~~~\n<!-- @design(no) -->\n~~~\n<!-- @design(yes) -->\n"
    ),
    "quoted.py": "# Write `@design(no)`, as in @design(yes) and `this`. me@design(no)\n",
    "broken.py": "def f(:\n    x = (1,\nclass\n# @design(yes)\ns = '@design(no)'\n",
    "broken_doc.py": 'def f(:\n    pass\n\ndef g():\n    """@design(yes)"""\n',
    "broken.js": "function f( {\nlet s = 'open\n// @design(yes)\n",
    "broken.rs": "fn f( { ]]\n// @design(yes)\n",
}


def markers(text, path="a.py"):
    return markers_in(path, text.encode())


@pytest.mark.parametrize("path", SAMPLES)
def test_only_comments_hold_markers(path):
    assert [marker.id for marker in markers(SAMPLES[path], path)] == ["yes"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_columns_count_characters_however_the_file_was_saved(encoding, newline):
    text = f"x = 1{newline}s = '😀'  # 설계 @design(rows v2){newline}"
    assert markers_in("a.py", text.encode(encoding)) == [Citation("rows", 2, 2, 15, 16, 23)]


def test_latin_1_is_read():
    assert markers_in("a.py", "# café @design(rows)".encode("latin-1"))[0].column == 8


def test_a_citation_without_a_version_means_version_1():
    assert markers("# @design(rows)")[0].version == 1


def test_a_number_inside_a_citation_is_not_a_second_citation():
    found = markers("# ADR-7, @design(ADR-0008) and MADR-2 or `ADR-9`")
    assert [(each.id, each.plain) for each in found] == [("ADR-7", True), ("ADR-0008", False)]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "# @breaking(wide): offsets are wide.\n#   Unpack with Q.\n#\n# Other.\n"),
        ("a.py", "# @breaking(wide):\n# offsets are wide. Unpack with Q.\nx = 1  # Other.\n"),
        ("a.py", '"""@breaking(wide): offsets are wide.\nUnpack with Q."""\n'),
        ("a.rs", "// @breaking(wide): offsets are wide.\n// Unpack with Q.\n/// Other.\n"),
        ("a.ts", "/**\n * @breaking(wide): offsets are wide.\n * Unpack with Q.\n * @see x\n */"),
        ("a.c", "/* @breaking(wide): offsets are wide.\n   Unpack with Q. */\n/* Other. */\n"),
        ("a.sql", "-- @breaking(wide): offsets are wide.\n-- Unpack with Q.\nselect 1"),
    ],
)
def test_a_breakage_s_reason_is_its_whole_paragraph(path, text):
    (breaking,) = markers(text, path)
    assert isinstance(breaking, Breaking)
    assert (breaking.id, breaking.reason) == ("wide", "offsets are wide. Unpack with Q.")


def test_a_flag_s_reason_ends_with_its_line():
    assert markers("/* @megafile: two jobs */ int x;", "a.c") == [
        MegafileFlag("two jobs", 1, 4, 19)
    ]


@pytest.mark.parametrize(
    "comment",
    [
        "@design()",
        "@design(rows",
        "@design(rows 2)",
        "@design(rows v0)",
        "@design rows v2",
        "@design (rows v2)",
        "@design",
        "@breaking(mute)",
        "@breaking(mute):",
        "@breaking: no id",
        "@megafile(big)",
    ],
)
def test_a_mistyped_marker_is_malformed(comment):
    assert [type(marker) for marker in markers(f"# {comment}\n")] == [MalformedMarker]


@pytest.mark.parametrize(
    "comment",
    [
        "@designer",
        "@design-system/button",
        "@design https://example.com/sketch",
        "write to team@design.example",
        "@breaking-change 8.0.0",
        "a @design marker or a @megafile one",
    ],
)
def test_other_uses_of_the_words_are_not_markers(comment):
    assert markers(f"# {comment}\n") == []
