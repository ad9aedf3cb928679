"""An incremental parse gives the same tree as a full parse."""

from hypothesis import given, settings
from hypothesis import strategies as st

from coase.syntax.source import Source, TextPosition

STATEMENTS = st.sampled_from(
    ["x = 1", "# 설계", "s = '😀 # no'", '"""doc\n"""', "def f():\n  y", ""]
)


def spans(node):
    return [(node.type, node.range), *(span for child in node.children for span in spans(child))]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.lists(STATEMENTS, max_size=6), min_size=2, max_size=4))
def test_an_incremental_parse_equals_a_full_one(versions):
    source = None
    for statements in versions:
        text = "".join(f"{statement}\n" for statement in statements)
        source = Source("a.py", text, source)
        assert spans(source.root) == spans(Source("a.py", text).root)


def test_an_edit_reuses_the_nodes_that_it_did_not_touch():
    functions = "".join(f"function f{n}() {{ return {n}; }}\n" for n in range(20))
    before = Source("a.js", functions + "x = 1;\n")
    untouched = before.node_at(TextPosition(3, 16)).id
    after = Source("a.js", functions + "x = 12;\n", before)
    assert after.node_at(TextPosition(3, 16)).id == untouched
