"""Property tests: a merge never loses a change, and never applies one twice."""

import ast
import json
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import TypeAlias

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.syntax.merging.diff import diff
from coase.syntax.merging.files import FileConflict, Merged, merge_file

Tree: TypeAlias = dict[str, "int | Tree"]
"""Named values and named groups of them, which each language writes in its own way."""

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
letters = st.lists(st.sampled_from("abcd"), max_size=14)


@seeded
@given(letters, letters)
def test_a_diff_turns_the_old_into_the_new(old: list[str], new: list[str]) -> None:
    patched = list(old)
    for hunk in reversed(diff(old, new)):
        patched[hunk.start : hunk.end] = new[hunk.new_start : hunk.new_end]
    assert patched == new


def lines(items: list[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()


@seeded
@given(letters, letters, letters, letters)
def test_changes_on_either_side_of_a_kept_line_both_apply(
    top: list[str], our_top: list[str], end: list[str], their_end: list[str]
) -> None:
    kept = [f"kept {number}" for number in range(5)]
    versions = top + kept + end, our_top + kept + end, top + kept + their_end
    outcome = merge_file("a.txt", *map(lines, versions))
    assert outcome == Merged(lines(our_top + kept + their_end), "line")


@seeded
@given(letters, letters, letters)
def test_a_line_merge_is_the_same_from_either_side(
    a: list[str], b: list[str], c: list[str]
) -> None:
    base, ours, theirs = map(lines, (a, b, c))
    one, other = merge_file("a.txt", base, ours, theirs), merge_file("a.txt", base, theirs, ours)
    assert one == other or (isinstance(one, FileConflict) and isinstance(other, FileConflict))


@dataclass(frozen=True)
class Format:
    write: Callable[[Tree], str]
    read: Callable[[str], Tree]


def unique_dict(pairs: list[tuple[str, "int | Tree"]]) -> Tree:
    assert len(dict(pairs)) == len(pairs), "a name is defined twice"
    return dict(pairs)


def write_python(tree: Tree, indent: str = "") -> str:
    return "\n".join(
        f"{indent}class {name}:\n{write_python(value, indent + '    ')}"
        if isinstance(value, dict)
        else f"{indent}# About {name}.\n{indent}def {name}():\n{indent}    return {value}\n"
        for name, value in tree.items()
    )


def read_python(text: str) -> Tree:
    def read(node: ast.AST) -> int | Tree:
        if isinstance(node, ast.FunctionDef):
            assert text.splitlines()[node.lineno - 2].strip() == f"# About {node.name}."
            [statement] = node.body
            return ast.literal_eval(statement.value)
        return unique_dict([(member.name, read(member)) for member in node.body])

    return read(ast.parse(text))


def write_toml(tree: Tree) -> str:
    values = [f"{name} = {value}\n" for name, value in tree.items() if isinstance(value, int)]
    tables = [f"\n[{name}]\n{write_toml(of)}" for name, of in tree.items() if isinstance(of, dict)]
    return "".join(values + tables)


def read_json(text: str) -> Tree:
    return json.loads(text, object_pairs_hook=unique_dict)


FORMATS = {
    "m.py": Format(write_python, read_python),
    "m.toml": Format(write_toml, tomllib.loads),
    "m.json": Format(lambda tree: json.dumps(tree, indent=2), read_json),
    "one-line.json": Format(json.dumps, read_json),
    "m.js": Format(
        lambda tree: f"module.exports = {json.dumps(tree, indent=2)};\n",
        lambda text: read_json(text.removeprefix("module.exports = ").removesuffix(";\n")),
    ),
}


def random_tree(rng: Random, depth: int = 0) -> Tree:
    return {
        f"n{depth}{name}": random_tree(rng, 1)
        if depth == 0 and rng.random() < 0.4
        else rng.randrange(10**6)
        for name in rng.sample("abcdefgh", rng.randint(2, 4))
    }


def changed(rng: Random, tree: Tree, new_names: str, actions: list[str]) -> Tree:
    items = [
        (name, changed(rng, value, new_names, actions) if isinstance(value, dict) else value)
        for name, value in tree.items()
    ]
    for action in rng.choices(actions, k=rng.randint(0, 2)):
        place = rng.randrange(len(items))
        if action == "add":
            added = f"new_{rng.choice(new_names)}", rng.randrange(2)
            items.insert(rng.randint(0, len(items)), added)
        elif action == "edit" and isinstance(items[place][1], int):
            items[place] = items[place][0], rng.randrange(10**6)
        elif action == "remove" and len(items) > 1:
            del items[place]
        elif action == "move":
            items.insert(rng.randrange(len(items)), items.pop(place))
    return dict(items)


def expected(base: object, ours: object, theirs: object) -> object:
    """Returns the result of merging by name, where None means absent."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if base == ours else ours
    assert isinstance(base, dict) and isinstance(ours, dict) and isinstance(theirs, dict), (
        "conflict"
    )
    values = {n: expected(base.get(n), ours.get(n), theirs.get(n)) for n in base | ours | theirs}
    return {name: value for name, value in values.items() if value is not None}


def merge(path: str, trees: list[Tree]) -> Merged | FileConflict:
    return merge_file(path, *(FORMATS[path].write(tree).encode() for tree in trees))


@pytest.mark.parametrize("path", FORMATS)
@seeded
@given(seed=st.integers())
def test_a_merge_holds_exactly_the_changes_of_both_sides(path: str, seed: int) -> None:
    rng = Random(seed)
    base = random_tree(rng)
    actions = ["add", "add", "edit", "remove", "move"]
    trees = [base, *(changed(rng, base, "abcdef", actions) for _ in range(2))]
    if isinstance(outcome := merge(path, trees), Merged):
        assert FORMATS[path].read(outcome.content.decode()) == expected(*trees)


@pytest.mark.parametrize("path", FORMATS)
@seeded
@given(seed=st.integers())
def test_additions_of_different_names_always_merge(path: str, seed: int) -> None:
    rng = Random(seed)
    base = random_tree(rng)
    trees = [base, *(changed(rng, base, names, ["add"]) for names in ("abc", "xyz"))]
    outcome = merge(path, trees)
    assert isinstance(outcome, Merged), outcome.reason
    assert FORMATS[path].read(outcome.content.decode()) == expected(*trees)
