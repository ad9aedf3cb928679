"""A checkout ignores the same new files as git."""

import pytest

from coase.checkouts.files.ignores import CheckoutIgnores
from coase.records.files import File


@pytest.mark.parametrize(
    ("rules", "path", "ignored"),
    [
        ({}, "src/main.o", True),
        ({".gitignore": "!*.o"}, "src/main.o", False),
        ({".gitignore": "!src/"}, "src/main.o", True),
        ({".gitignore": "out/**\n!keep"}, "out/keep", False),
        ({".gitignore": "*.log", "src/.gitignore": "!/a.log"}, "src/a.log", False),
        ({".gitignore": "*.log", "src/.gitignore": "!/a.log"}, "src/deep/a.log", True),
        ({"env/pyvenv.cfg": ""}, "env/bin/tool", True),
    ],
)
def test_the_nearest_rule_for_a_path_decides(rules, path, ignored):
    files = {name: File(text.encode()) for name, text in rules.items()}
    assert CheckoutIgnores(files.get).file(path) is ignored
