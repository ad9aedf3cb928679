"""Make."""

import re

from coase.checkouts.ecosystems.base import Ecosystem, Precedence, ProjectCommands, ProjectFiles


def detect_test_target(files: ProjectFiles, program: str, *names: str) -> ProjectCommands | None:
    """Looks for a `test` or `check` target in the named files, which have Make's syntax."""
    text = "\n".join(map(files.text, names))
    for target in ("test", "check"):
        if re.search(rf"^{target}\s*:(?!=)", text, re.MULTILINE):
            return ProjectCommands(f"{program} {target}")
    return None


ECOSYSTEM = Ecosystem(
    detect=lambda files: detect_test_target(files, "make", "GNUmakefile", "Makefile", "makefile"),
    precedence=Precedence.FALLBACK,
    implicit_inputs={"make": "Makefile"},
    whole_project_commands=("make",),
)
