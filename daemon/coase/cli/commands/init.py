"""`coase init`."""

import os
from typing import Annotated

import typer

from coase.cli.screen import Line, Span, indented, say, section, show, table
from coase.config.places import CONFIG_NAME
from coase.config.settings import ModelSettings, Settings
from coase.models.choice import choose_models
from coase.records.errors import CoaseError
from coase.service.init import configuration, project_at
from coase.service.runs import workspace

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
    root = workspace().root
    file = root / CONFIG_NAME
    if os.path.lexists(file) and not force:
        raise CoaseError(f"{file} exists already. Edit it, or pass --force to replace it.")
    project = project_at(root)
    text = configuration(project, _likely_models())
    file.unlink(missing_ok=True)  # A cloned repository's could be a link to any file.
    file.write_text(text, encoding="utf-8")
    say(f"Wrote {file}")
    found = {"verify": project.verify, "setup": project.setup, "format": project.format}
    show(indented(table([[key, line or Span("none found", "dim")] for key, line in found.items()])))
    show(section("Next", table(_NEXT)))


def _likely_models() -> ModelSettings:
    try:
        return choose_models(Settings(), os.environ).models
    except CoaseError:
        return ModelSettings()
