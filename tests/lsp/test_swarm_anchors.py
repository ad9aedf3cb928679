import pytest

from coase.syntax.source import Source
from coase_lsp.swarm.anchors import Anchor

TEXT = "a\nb\nMERGED 1\nMERGED 2\nc\n"


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (TEXT, range(2, 4)),
        ("new\n" + TEXT + "new\n", range(3, 5)),
        ("a\nb\nMERGED 0\nMERGED 1\nMERGED 2\nc\n", range(3, 5)),
        ("a\nb\nMERGED 1\nbetween\nMERGED 2\nc\n", range(2, 5)),
        ("a\nb\nrewritten\nc\n", range(2, 3)),
        ("a\nb\nc\n", range(2, 3)),
        ("", range(1)),
        (TEXT.replace("\n", "\r\n"), range(2, 4)),
    ],
)
def test_lines_are_found_again_and_an_undo_brings_them_back(text, rows):
    anchor = Anchor(TEXT, [(3, 4)])
    assert anchor.rows(Source("a.py", text)) == [rows]
    assert anchor.rows(Source("a.py", TEXT)) == [range(2, 4)]


def test_lines_past_the_end_show_on_the_last():
    assert Anchor("a", [(2, 2)]).rows(Source("a.py", "a")) == [range(1)]
