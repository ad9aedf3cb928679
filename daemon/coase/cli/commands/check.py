"""`coase check`."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from coase.cli import findings_formats, findings_text
from coase.records.errors import CoaseError
from coase.records.findings import Severity
from coase.records.text import printable
from coase.workspace.roots import find_root, load_check_options
from coase.workspace.scanner import FileScanner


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
    root, only = _locate(paths or [])
    disk = FileScanner(root, load_check_options(root))
    findings = disk.index(only).findings()
    if only is not None:
        findings = [finding for finding in findings if _is_within(finding.path, only)]
    for path, reason in sorted(disk.skip_reasons.items()):
        if only is None or _is_within(path, only):
            print(printable(f"Skipped {path}: {reason}."), file=sys.stderr)
    match format:
        case Format.TEXT:
            output = findings_text.as_text(findings, disk.read, colour=_wants_colour())
        case Format.JSON:
            output = findings_formats.as_json(findings)
        case Format.SARIF:
            output = findings_formats.as_sarif(findings)
        case Format.GITHUB:
            output = findings_formats.as_github(findings)
    sys.stdout.buffer.write(output.encode(sys.stdout.encoding, "backslashreplace"))
    failing = (Severity.ERROR, Severity.WARNING) if strict else (Severity.ERROR,)
    if any(finding.severity in failing for finding in findings):
        raise typer.Exit(1)


def _locate(paths: list[Path]) -> tuple[Path, set[str] | None]:
    """The workspace, and the chosen paths inside it. None chooses everything."""
    for path in paths:
        if not path.exists():
            raise CoaseError(f"{path} does not exist. Paths are relative to the current folder.")
    # A link is judged by where it is, not by where it points.
    chosen = [
        path.resolve() if path.is_dir() else path.parent.resolve() / path.name for path in paths
    ]
    root = find_root(Path.cwd()) or Path.cwd()
    if chosen and not chosen[0].is_relative_to(root):
        folder = chosen[0] if chosen[0].is_dir() else chosen[0].parent
        root = find_root(folder) or folder
    for path in chosen:
        if not path.is_relative_to(root):
            raise CoaseError(f"{path} is outside {root}. Check one workspace at a time.")
    if not chosen or root in chosen:
        return root, None
    return root, {path.relative_to(root).as_posix() for path in chosen}


def _is_within(path: str, chosen: set[str]) -> bool:
    return path in chosen or any(str(folder) in chosen for folder in Path(path).parents)


def _wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
