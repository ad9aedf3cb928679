"""Syntax errors are found, and valid code is left alone."""

import pytest

from coase.syntax.errors import syntax_errors
from coase.syntax.source import Source
from coase.syntax.statements import statement_rows

BROKEN = {
    "a.py": "def f(:\n    pass\n",
    "a.js": "function f( {\n",
    "a.ts": "let a: = 1;\n",
    "a.rs": "fn f() { let = ; }\n",
    "a.go": "package a\nfunc f( {\n",
    "a.c": "#include <a.h>\nint f() {\n",
    "b.c": "int x = ;\n",
    "a.json": '{"a": 1,,}\n',
    "a.toml": "a = \n",
    "script": "#!/bin/sh\nif true; then\n",
}
VALID = {
    "a.py": "x = 1\r\n",
    "a.c": "#include <a.h>\nAPI(int) EXPORT f(void) NOTHROW { EACH(x, y) { g(int); } }\n",
    "a.h": '#ifdef __cplusplus\nextern "C" {\n#endif\nint f();\n#ifdef __cplusplus\n}\n#endif\n',
    "tsconfig.json": '{\n  // why\n  "a": 1,\n}\n',
    "a.tsx": 'let a = <a href="/?a=1&b=2">Terms & conditions, Q&A</a>;\n',
    "a.jsx": 'let a = <a href="/?a=1&b=2">Terms & conditions</a>;\n',
    "a.txt": "def f(:\n",
    "empty.json": "",
}


@pytest.mark.parametrize("path", BROKEN)
def test_broken_code_has_an_error(path):
    assert syntax_errors(path, BROKEN[path].encode())


@pytest.mark.parametrize("path", VALID)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_valid_code_has_no_errors(path, encoding):
    assert syntax_errors(path, VALID[path].encode(encoding)) == []


def test_an_error_that_only_moved_keeps_its_message():
    (before,) = syntax_errors("a.py", "이름 = f(1 2)\n".encode())
    (after,) = syntax_errors("a.py", "x = 1\n이름 = f(1 2)\n".encode())
    assert (before.line, after.line) == (1, 2)
    assert before.column in (8, 10)
    assert before.message == after.message


def test_only_a_clean_file_is_divided_into_statements():
    assert statement_rows(Source("a.py", "x = 1; y = 2\ndef f():\n    z\n")) == [0, 1]
    assert statement_rows(Source("a.py", "def f(:\n")) is None
