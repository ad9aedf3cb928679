"""Arguments and options that several commands share."""

from typing import Annotated, Any

import typer

Run = Annotated[
    str | None, typer.Argument(metavar="RUN", help="A run's id or branch. By default the latest.")
]
InRun = Annotated[
    str | None, typer.Option("--run", metavar="RUN", help="The run, if not the latest.")
]
TaskId = Annotated[str, typer.Argument(metavar="TASK", help="A task's id, as `status` shows it.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Detach = Annotated[bool, typer.Option("--detach", help="Return once the run has started.")]


def overrides(**sections: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The flags that were given, in the shape of coase.toml."""
    given = {
        name: {key: value for key, value in section.items() if value is not None}
        for name, section in sections.items()
    }
    return {name: section for name, section in given.items() if section}
