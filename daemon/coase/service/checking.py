"""Runs the design checker on the files on disk."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from coase.config.places import unread_settings
from coase.records.errors import CoaseError
from coase.records.findings import Finding
from coase.workspace.roots import find_root, load_check_options
from coase.workspace.scanner import FileScanner


class CheckReport(NamedTuple):
    findings: list[Finding]
    skipped: dict[str, str]  # Reasons by path.
    read: Callable[[str], bytes | None]  # Returns the content of a finding's file.
    warnings: list[str]


def check_paths(paths: list[Path]) -> CheckReport:
    """Reports on these files and folders, or without any on the whole workspace."""
    root, only = _locate(paths)
    scanner = FileScanner(root, load_check_options(root))
    findings = [each for each in scanner.index(only).findings() if _is_within(each.path, only)]
    skipped = {path: why for path, why in scanner.skip_reasons.items() if _is_within(path, only)}
    return CheckReport(findings, skipped, scanner.read, unread_settings(root, Path.cwd(), *paths))


def _locate(paths: list[Path]) -> tuple[Path, set[str] | None]:
    """Returns the workspace, and the chosen paths inside it. None chooses everything."""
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


def _is_within(path: str, chosen: set[str] | None) -> bool:
    return chosen is None or not chosen.isdisjoint([path, *map(str, Path(path).parents)])
