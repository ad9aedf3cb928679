"""The command runners `make` and `just`, whose targets have the same syntax."""

import re

from coase.checkouts.ecosystems.base import Ecosystem, ProjectCommands, ProjectFiles
from coase.checkouts.ecosystems.c import has_ctest_suite

_FILES = {"make": ("GNUmakefile", "Makefile", "makefile"), "just": ("justfile",)}


def _detect(files: ProjectFiles) -> ProjectCommands | None:
    for program, names in _FILES.items():
        text = "\n".join(map(files.text, names))
        if program == "make" and has_ctest_suite(files) and not re.search("cmake|ctest", text):
            continue  # A second build system, which seldom has the whole suite.
        for target in ("test", "check"):
            if re.search(rf"^{target}\s*:(?!=)", text, re.MULTILINE):
                return ProjectCommands(f"{program} {target}")
    return None


ECOSYSTEM = Ecosystem(
    detect=_detect,
    precedence="fallback",
    implicit_inputs={"make": "Makefile"},
    whole_project_commands=("make", "just"),
)
