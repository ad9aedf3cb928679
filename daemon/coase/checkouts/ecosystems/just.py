"""The `just` command runner."""

from coase.checkouts.ecosystems.base import Ecosystem, Precedence
from coase.checkouts.ecosystems.make import detect_test_target

ECOSYSTEM = Ecosystem(
    detect=lambda files: detect_test_target(files, "just", "justfile"),
    precedence=Precedence.FALLBACK,
    whole_project_commands=("just",),
)
