"""A test's line is found from the name that its runner gives it."""

import pytest

from coase.reports.locations import find_test

TEXTS = {
    "other.py": "def test_empty():\n",
    "tests/test_cart.py": "class A:\n  def test_empty(self):\nclass B:\n  def test_empty(self):\n",
    "cart.test.js": "it('is 0 when empty', f);\nit('is 0', f);\n",
    "cart_test.go": "// TestTotal adds.\nfunc TestTotal(t *testing.T) {\n",
    "cart.rs": "fn not_full() {}\n#[test]\nfn full() {}\n",
}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tests.test_cart.A::test_empty", ("tests/test_cart.py", 2)),
        ("tests.test_cart.B::test_empty[a b] #2", ("tests/test_cart.py", 4)),
        ("cart.test.js::total::is 0", ("cart.test.js", 2)),
        ("example.com/shop::TestTotal/empty", ("cart_test.go", 2)),
        ("cart.rs::full", ("cart.rs", 3)),
        ("build::generated", None),
    ],
)
def test_a_name_leads_to_its_line(name, expected):
    assert find_test(name, TEXTS) == expected
