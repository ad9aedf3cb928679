import random

import pytest

from coase.design.markers import markers_in
from coase.records.files import File
from coase.syntax.errors import syntax_errors
from coase.syntax.languages import Language
from coase.syntax.source import Source
from coase.trunk import statements
from coase.trunk.scan import Scanner
from coase.trunk.secrets import SecretFinder
from coase.trunk.statements import StatementCache

NESTED = """\
class B:
    '''Text:
        more
    '''

    @cache
    def f(self,
          a):
        for b in a:
            try:
                c = {
                    "key":
                        1,
                }
            except E:  # Why.
                return
# @design(a v1)
            finally:
                d()
        else:
            if a: b
            elif c:
                d; e

    def g(self):
        match a:
            case 1:
                return
"""
STATEMENTS = {
    "a.py": [
        "import os\n",
        NESTED,
        'def f(a):\n    """Text.\n\ndef g():\n    pass\n"""\n    return [\n1,\nx]\n\n\n',
        "@cache\nclass A:\n    x = 1\n# comment\n    y = 2\n",
        "if a:\n    b()\nelse:\n    c()\n",
        "(a, b) = 1, \\\nc\n",
    ],
    "a.ts": [
        "let a = b\n",
        "function f() {\n  return `\nlet c = 1\n`;\n}\n\n",
        "/*\nconst x = 1\n*/\nexport class A {\n  m() {}\n}\n",
        "if (a) {\n  b()\n}\nelse {\n}\n",
        ";/x/.test(a)\n",
    ],
    "a.go": ["package a\n", "func f() {\nx := `\nvar y = 1\n`\n}\n", "var (\na = 1\n)\n", "// c\n"],
    "a.rs": ["use a::b;\n", '#[test]\nfn f() {\nlet s = "\nfn g() {}\n";\n}\n', "struct A;\n"],
}
FRAGMENTS = [
    *["", "(", ")", "{", "}", '"""', "'''", "`", "/*", "*/", "\\\n", "\n", " ", "\t", "#", ":"],
    *["    x\n", "/x/.y\n", "z\n", "x = 1\n", "x =\n", "@x\n", "if a:\n", "else:\n", "def g():\n"],
    *["# @design(a v1)\n", "// @breaking(b): why\n", "# and more\n", "/* ADR-7 */", "\u00e9"],
    *['"""@design(c v2)"""\n', 'r"""@design(c v2)"""\n'],
]


def random_edit(rng, text):
    """The text with a line added, some lines deleted or repeated, or a fragment put into a line."""
    lines = text.splitlines(keepends=True) or [""]
    row, other = rng.randrange(len(lines)), rng.randrange(len(lines))
    line, fragment = lines[row], rng.choice(FRAGMENTS)
    indent = len(line) - len(line.lstrip(" ")) + rng.choice([0, 0, 0, 4, -4, -2])
    column = rng.randrange(len(line) + 1)
    gone, new = rng.choice(
        [
            (0, [" " * indent + fragment]),
            (rng.choice([1, 2, 5, 50]), []),
            (0, lines[other : other + 2]),
            (1, [line[:column] + fragment + line[column + rng.choice([0, 1, 9]) :]]),
        ]
    )
    return "".join([*lines[:row], *new, *lines[row + gone :]])


def versions(path, seed):
    """Versions of files, each an edit or two away from the last that parsed."""
    rng = random.Random(seed)
    for _ in range(50):
        yield (text := "".join(rng.choices(STATEMENTS[path], k=6)))
        for _ in range(30):
            edited = random_edit(rng, random_edit(rng, text) if rng.random() < 0.3 else text)
            yield edited
            text = text if Source(path, edited).root.has_error else edited


@pytest.fixture
def always_split(monkeypatch):
    monkeypatch.setattr(statements, "_MIN_SPLIT_LENGTH", 0)


@pytest.mark.parametrize("path", STATEMENTS)
def test_no_edit_that_breaks_a_file_is_taken_as_valid(path, always_split):
    cache, verdicts = StatementCache(), set()
    for text in versions(path, seed=0):
        pieces = cache.split_if_valid(Source(path, text))

        assert not pieces or not Source(path, text).root.has_error, text
        assert not pieces or "".join(pieces) == text
        verdicts.add(bool(pieces))
    assert verdicts == {True, False}


@pytest.mark.parametrize("path", STATEMENTS)
def test_a_scan_finds_what_a_whole_parse_finds(path, always_split):
    scanner, marked = Scanner(SecretFinder([])), 0
    for text in versions(path, seed=1):
        scan = scanner.scan(path, File(content := text.encode()))

        assert scan.issues == syntax_errors(path, content), text
        assert scan.markers == markers_in(path, content), text
        marked += bool(scan.markers)
    assert marked > 100


@pytest.fixture
def parsed(monkeypatch):
    texts, parse = [], Language.parse
    monkeypatch.setattr(Language, "parse", lambda *given: texts.append(given[1]) or parse(*given))
    return texts


def test_only_the_edited_and_the_marked_statements_are_parsed_again(parsed):
    text = "".join(f"def f{number}():\n    return {number}\n\n\n" for number in range(50))
    text = text.replace("return 1\n", "return 1  # @design(a v1)\n")
    scanner = Scanner(SecretFinder([]))
    scanner.scan("a.py", File(text.encode()))
    parsed.clear()

    edited = text.replace("return 20", "return -20").replace("return 40", "return -40")
    [marker] = scanner.scan("a.py", File(edited.encode())).markers

    assert marker.line == 6
    assert [each.split()[1] for each in parsed] == [b"f20():", b"f40():", b"f1():"]


def test_editing_a_class_again_parses_only_the_edited_method(parsed):
    text = "class A:\n" + "".join(f"    def f{n}():\n        return {n}\n" for n in range(50))
    cache = StatementCache()
    cache.split_if_valid(Source("a.py", text))
    parsed.clear()

    assert cache.split_if_valid(Source("a.py", text.replace("return 20", "return -20")))

    assert parsed == [b"class _:\n    def f20():\n        return -20\n"]
