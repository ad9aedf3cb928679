"""`coase init`."""

from typing import Annotated

import typer

from coase.cli.screen import say, show
from coase.config.places import CONFIG_NAME
from coase.reports.lines import Line, Span, indented, section, table
from coase.service.init import write_config
from coase.service.runs import current_workspace

_NEXT: list[Line] = [
    [Span("coase doctor", "cyan"), "see whether anything is missing"],
    [Span("coase run SPEC.md", "cyan"), "build a spec"],
]


def command(
    force: Annotated[bool, typer.Option("--force", help=f"Replace a {CONFIG_NAME}.")] = False,
) -> None:
    """Write coase.toml, with the check, setup and formatter that the repository shows.

    A run finds the same by itself. The file is for changing them, and sharing them.
    """
    root = current_workspace().root
    project = write_config(root, force=force)
    say(f"Wrote {root / CONFIG_NAME}")
    found = {"verify": project.verify, "setup": project.setup, "format": project.format}
    show(indented(table([[key, line or Span("none found", "dim")] for key, line in found.items()])))
    show(section("Next", table(_NEXT)))
