"""Cases that the syntax merge resolves, and cases that it must leave in conflict."""

import pytest

from coase.syntax.merging.files import FileConflict, Merged, merge_file
from tests.support.sides import both, sides

MERGES = {
    "neighbouring keys edited.json": """
           {
        o-   "a": "1",
        o+   "a": "2",
        t-   "b": "1"
        t+   "b": "3"
           }
        """,
    "import removed beside one added.py": """
           import a
        o- import b
        t+ import c
        """,
    "method on one side and function on the other.py": """
           class A:
               x = 1
        o+
        o+     def f(self):
        o+         pass
        t+
        t+
        t+ def g():
        t+     pass
        """,
    "signature on one side and body on the other.py": """
        o- def f(a):
        o+ def f(a, b=1):
        t-     x = a
        t+     x = -a
               return x
        """,
    "methods in place of pass.py": """
           class A:
        b-     pass
        o+     def f(self): ...
        t+     def g(self): ...
        """,
    "an addition that both made among their own.py": """
           import a
        o+ import b
        b+ import c
        t+ import d
        """,
    "one name to each import.py": """
           from m import a
           from m import b
        o+ from m import c
        t+ from m import d
        """,
    "future import goes first.py": """
        t+ from __future__ import annotations
        o+ import a
           import z
        """,
    "shebang stays on top.py": """
           #!/usr/bin/env python
        t+ import a
        o+ import b
           import z
        """,
    "field with a default goes last.py": """
           class A:
               x: int
        t+     z: int
        o+     y: int = 1
        """,
    "imports under a condition.py": """
           if TYPE_CHECKING:
               import a
        o+     import b
        t+     import c
        """,
    "comments above the first method.py": """
           class A:
        o+     # Ours.
        o+     def f(self): ...
        t+     # Theirs.
        t+     def g(self): ...
               # The base's.
               def a(self): ...
        """,
    "statement added to a body beside a new function.js": """
           function f() {
             a();
        o+   b();
           }
        o+ function g() {}
        t+ function h() {}
        """,
}

CONFLICTS = {
    "statements.py": """
           def f():
               a()
        o+     b()
        t+     c()
        """,
    "local variables.py": """
           def f():
               a = 0
        o+     b = 1
        t+     c = 2
        """,
    "neighbouring statements edited.py": """
           def f():
        o-     a = 1
        o+     a = 2
        t-     b = a
        t+     b = -a
        """,
    "variables that run code.py": """
           import ids
        o+ a = next(ids)
        t+ b = next(ids)
        """,
    "variables that run code.js": """
           let n = 0;
        o+ const a = (n += 1);
        t+ const b = n;
        """,
    "assignment to another object.py": """
           import settings
        o+ settings.DEBUG = True
        t+ debug = settings.DEBUG
        """,
    "arguments.py": """
           f(
               a,
        o+     b,
        t+     c,
           )
        """,
    "parameters.ts": """
           function f(
             a,
        o+   b,
        t+   c,
           ) {}
        """,
    "decorators.py": """
        o+ @cached
        t+ @logged
           def f(): ...
        """,
    "attributes.rs": """
        o+ #[a]
        t+ #[b]
           fn f() {}
        """,
    "list elements.py": """
           MIDDLEWARE = [
               "a",
        o+     "b",
        t+     "c",
           ]
        """,
    "array elements.json": """
           {"steps": [
        o+   "b",
        t+   "c",
             "a"
           ]}
        """,
    "arrays of tables.toml": """
           [[step]]
           run = "a"
        o+ [[step]]
        o+ run = "b"
        t+ [[step]]
        t+ run = "c"
        """,
    "key beside a spread.js": """
           x = {
             a: 1,
        o+   b: 1,
        t+   ...rest,
           };
        """,
    "imports for their effects.js": """
           import a from "a";
        o+ import "./b.css";
        t+ import "./c.css";
        """,
    "wildcard imports.py": """
           import a
        o+ from b import *
        t+ from c import *
        """,
    "method beside a change of access.cpp": """
           class A {
             void a();
        o+   public:
        o+   void b();
        t+   void c();
           };
        """,
    "edit against removal.py": """
           import a
        o- def f():
        b-     return 1
        t+     return 2
        """,
    "two new names for one function.py": """
           import a
        b- def f(): ...
        o+ def g(): ...
        t+ def h(): ...
        """,
    "rename against removal.py": """
           import a
        b- def f(): ...
        o+ def g(): ...
        """,
    "rename and move against removal.py": """
        b- def f(): ...
           def a(): ...
        o+ def g(): ...
        t+ def h(): ...
        """,
    "import removed as the other side starts to use it.py": """
           import a
        o- import b
        t+ def f():
        t+     return b.x
        """,
    "one name from two modules.py": """
        o+ from a import x
           import m
           import n
        t+ from z import x
        """,
    "one dependency at two versions.toml": """
           dependencies = [
        o+   "Foo_Bar>=1",
             "a",
        t+   "foo-bar<1",
           ]
        """,
    "one key twice.json": """
           {
        o+   ".": 1,
             "a": 1,
        t+   ".": 2,
             "z": 1
           }
        """,
    "one method twice.py": """
           class A:
        o+     def f(self): return 1
        o+
               def a(self): ...

               def b(self): ...
        t+
        t+     def f(self): return 2
        """,
    "one keyword argument twice.py": """
           f(
        o+     x=1,
               a=1,
        t+     x=2,
           )
        """,
    "one value for two enum members.py": """
           class Kind(Enum):
               A = 1
        o+     B = 2
        t+     C = 2
        """,
    "each removes half of a body.py": """
           def f():
        o-     a()
               # Between.
        t-     b()
        """,
    "comment opened around a new comment.c": """
        o+ /*
           int a;

           int b;
        t+ /* Theirs. */

           int c;

           int d;
        o+ */
        """,
    "class reindented.py": """
           class A:
        o-   def f(self): ...
        o+     def f(self): ...
        t+   def g(self): ...
        """,
    "comment taken over by two new neighbours.py": """
           import a

           # Limits.
        o+ X = 1
        t+ Y = 1
           Z = 1
        """,
    "statement moved out to two places.js": """
           a(function () {
        o+   let x = 1;
             b(function () {
        t+     let x = 1;
               c(function () {
        b-       let x = 1;
                 run();
               });
             });
           });
        """,
    "package-lock.json": """
           {
        o+   "a": 1,
        t+   "b": 1,
             "z": 1
           }
        """,
}


@pytest.mark.parametrize("path", MERGES)
def test_order_independent_changes_merge(path: str) -> None:
    assert merge_file(path, *sides(MERGES[path])) == Merged(both(MERGES[path]), "syntax")


@pytest.mark.parametrize("path", CONFLICTS)
def test_an_ambiguous_merge_is_a_conflict_that_shows_both_sides(path: str) -> None:
    base, ours, theirs = sides(CONFLICTS[path])
    for first, second in ((ours, theirs), (theirs, ours)):
        outcome = merge_file(path, base, first, second)
        assert isinstance(outcome, FileConflict)
        assert outcome.marked and b"<<<<<<< ours\n" in outcome.marked
        added = set(ours.splitlines() + theirs.splitlines()) - set(base.splitlines())
        assert added <= set(outcome.marked.splitlines())


def merged(path: str, *versions: str) -> str:
    outcome = merge_file(path, *(version.encode() for version in versions))
    assert isinstance(outcome, Merged), outcome.reason
    return outcome.content.decode()


def test_an_edit_follows_a_definition_that_moved() -> None:
    a, b, c = (f"def {name}():\n    return '{name}'\n" for name in "abc")
    edited = a.replace("'a'", "'A'")
    versions = (a, b, c), (b, c, a), (edited, b, c)
    assert merged("m.py", *map("\n\n".join, versions)) == "\n\n".join((b, c, edited))


def test_a_definition_that_each_side_moved_elsewhere_is_not_doubled() -> None:
    lines = {name: f"def {name}(): ...\n" for name in "abcdefg"}
    versions = ("".join(map(lines.__getitem__, each)) for each in ("abcdefg", "dabcefg", "abcefgd"))
    assert isinstance(merge_file("m.py", *map(str.encode, versions)), FileConflict)


def test_a_move_does_not_bring_back_what_the_other_side_removed() -> None:
    lines = {name: f"def {name}(): ...\n" for name in "abcdefg"}
    versions = ("".join(map(lines.__getitem__, each)) for each in ("abcdefg", "abcefg", "abcefgd"))
    outcome = merge_file("m.py", *map(str.encode, versions))
    assert isinstance(outcome, FileConflict)
    assert outcome.reason == "one side removes `d`, which the other moves"


def test_a_new_method_does_not_fall_into_the_other_sides_new_function() -> None:
    kept = "class A:\n    def a(self):\n        return 1\n\n"
    removed, method = (f"    def {name}(self):\n        return '{name}'\n\n" for name in "bc")
    function, end = "def f():\n    return 2\n\n", "x = 1\n"
    versions = (kept + middle + end for middle in (removed, removed + method, function))
    assert merged("m.py", *versions) == kept + method + function + end


def test_commas_follow_the_last_member() -> None:
    versions = '{\n  "a": 1\n}', '{\n  "a": 1,\n  "b": 2\n}', '{\n  "a": 1,\n  "c": 3\n}'
    assert merged("m.json", *versions) == '{\n  "a": 1,\n  "b": 2,\n  "c": 3\n}'


def test_keys_fill_an_empty_object() -> None:
    versions = '{"d": {}}', '{"d": {\n  "b": 2\n}}', '{"d": {\n  "c": 3\n}}'
    assert merged("m.json", *versions) == '{"d": {\n  "b": 2,\n  "c": 3\n}}'


def test_names_join_an_import_on_one_line() -> None:
    versions = "from m import a\n", "from m import a, c\n", "from m import a, b\n"
    assert merged("m.py", *versions) == "from m import a, b, c\n"


def test_a_name_joins_an_import_that_the_other_side_wrapped() -> None:
    wrapped = "from m import (\n    a,\n    b,\n)\n"
    result = merged("m.py", "from m import a\n", wrapped, "from m import a, c\n")
    assert result == "from m import (\n    a,\n    b,\n    c,\n)\n"


def test_names_join_an_import_that_backslashes_continue() -> None:
    start = "from m import a, \\\n    b"
    result = merged("m.py", f"{start}\n", f"{start}, c\n", f"{start}, \\\n    d\n")
    assert result == f"{start}, c, \\\n    d\n"


def test_two_new_imports_from_one_module_become_one() -> None:
    versions = "import a\n", "import a\nfrom m import x, y\n", "import a\nfrom m import x, z\n"
    assert merged("m.py", *versions) == "import a\nfrom m import x, y, z\n"


def test_an_import_that_both_added_in_different_places_is_kept_once() -> None:
    base = "import a\nimport b\n"
    assert merged("m.py", base, base + "import re\n", "import re\n" + base) == "import re\n" + base


def test_both_sides_may_start_the_list_of_dependencies() -> None:
    base = '[package]\nname = "m"\n'
    ours, theirs = (f'{base}\n[dependencies]\n{name} = "1"\n' for name in "ab")
    assert merged("Cargo.toml", base, ours, theirs) == ours + 'b = "1"\n'


def test_swapping_arguments_conflicts_with_adding_a_key_to_one() -> None:
    versions = (
        b"f({'a': 1}, {'a': 2})\n",
        b"f({'a': 2}, {'a': 1})\n",
        b"f({'a': 1, 'b': 1}, {'a': 2})\n",
    )
    assert isinstance(merge_file("m.py", *versions), FileConflict)


def test_overloads_that_were_there_before_are_no_conflict() -> None:
    base = "class A {\n  void f() {}\n  void f(int a) {}\n}\n"
    ours, theirs = (base.replace("a) {}\n", f"a) {{}}\n  void {name}() {{}}\n") for name in "gh")
    assert merged("A.java", base, ours, theirs) == ours.replace("g() {}", "g() {}\n  void h() {}")


def test_one_name_in_two_classes_is_no_conflict() -> None:
    a, b, method = "class A:\n    x = 1\n", "\n\nclass B:\n    x = 1\n", "    def f(self): ...\n"
    assert merged("m.py", a + b, a + method + b, a + b + method) == a + method + b + method


def test_a_file_that_does_not_parse_still_merges_by_line() -> None:
    versions = "a = 1\ndef (\nb = 1\n", "a = 2\ndef (\nb = 1\n", "a = 1\ndef (\nb = 2\n"
    assert merged("m.py", *versions) == "a = 2\ndef (\nb = 2\n"


def test_a_conflict_says_when_the_file_does_not_parse() -> None:
    outcome = merge_file("m.py", b"def (\n", b"def (\nimport a\n", b"def (\nimport b\n")
    assert isinstance(outcome, FileConflict)
    assert outcome.reason.endswith("does not parse as python")


def test_deep_nesting_is_a_conflict_and_does_not_crash() -> None:
    versions = ('{"k":' * 3000 + inner + "}" * 3000 for inner in ("{}", '{"a":1}', '{"b":1}'))
    assert isinstance(merge_file("m.json", *map(str.encode, versions)), FileConflict)
