"""`coase check`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from coase.cli import findings_formats, findings_text
from coase.cli.screen import show, warn
from coase.records.findings import Severity
from coase.service.checking import check_paths


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Report on these only.", show_default=False),
    ] = None,
    format: Annotated[Format, typer.Option(help="How to print the findings.")] = Format.TEXT,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Check that code cites design decisions that exist and are current."""
    findings, skipped, read = check_paths(paths or [])
    for path, reason in sorted(skipped.items()):
        warn(f"Skipped {path}: {reason}.")
    match format:
        case Format.TEXT:
            show(findings_text.as_lines(findings, read))
        case Format.JSON:
            print(findings_formats.as_json(findings), end="")
        case Format.SARIF:
            print(findings_formats.as_sarif(findings), end="")
        case Format.GITHUB:
            print(findings_formats.as_github(findings), end="")
    failing = (Severity.ERROR, Severity.WARNING) if strict else (Severity.ERROR,)
    if any(finding.severity in failing for finding in findings):
        raise typer.Exit(1)
