import random

import pytest

from coase.syntax.errors import statement_rows
from coase.syntax.languages import Language
from coase.syntax.source import Source
from coase.trunk.statements import SoundStatements

STATEMENTS = {
    "a.py": [
        "import os\n",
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
SLIPS = ["", "(", ")", "{", "}", '"""', "`", "/*", "*/", "\\\n", "\n", "    x\n", "/x/.y\n", "z\n"]


@pytest.mark.parametrize("path", STATEMENTS)
def test_no_edit_that_breaks_a_file_is_vouched_for(path):
    chance, known = random.Random(0), SoundStatements()
    verdicts = set()
    for _ in range(60):
        text = "".join(chance.choices(STATEMENTS[path], k=8))
        known.vouch_for(Source(path, text))
        for _ in range(25):
            line_starts = [at + 1 for at, character in enumerate(text) if character == "\n"]
            start = chance.choice([chance.randrange(len(text) + 1), *line_starts[::3]])
            edited = text[:start] + chance.choice(SLIPS) + text[start + chance.choice([0, 1, 9]) :]

            vouched = known.vouch_for(Source(path, edited))

            assert not vouched or statement_rows(Source(path, edited)) is not None, edited
            verdicts.add(vouched)
            text = edited if vouched else text
    assert verdicts == {True, False}


def test_only_the_edited_statement_is_parsed_again(monkeypatch):
    text = "".join(f"def f{number}():\n    return {number}\n\n\n" for number in range(50))
    known, parsed, parse = SoundStatements(), [], Language.parse
    known.vouch_for(Source("a.py", text))
    monkeypatch.setattr(Language, "parse", lambda *given: parsed.append(given[1]) or parse(*given))

    assert known.vouch_for(Source("a.py", text.replace("return 20", "return -20")))

    assert parsed == [b"def f20():\n    return -20\n\n\n"]
