"""`coase check`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from coase.cli.findings import FORMATTERS, as_lines
from coase.cli.screen import show, warn
from coase.records.findings import Severity
from coase.service.checking import check_paths

Format = Literal["text", "json", "sarif", "github"]


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Report on these only.", show_default=False),
    ] = None,
    format: Annotated[Format, typer.Option(help="How to print the findings.")] = "text",
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Check that code cites design decisions that exist and are current."""
    findings, skipped, read, warnings = check_paths(paths or [])
    for warning in warnings:
        warn(warning)
    for path, reason in sorted(skipped.items()):
        warn(f"Skipped {path}: {reason}.")
    if format == "text":
        show(as_lines(findings, read))
    else:
        print(FORMATTERS[format](findings), end="")
    failing = (Severity.ERROR, Severity.WARNING) if strict else (Severity.ERROR,)
    if any(finding.severity in failing for finding in findings):
        raise typer.Exit(1)
