"""Detects a project's setup, check and format commands from its files."""

import re
import shlex
from collections.abc import Callable, Collection, Iterable

from coase.checkouts.ecosystems.base import Precedence, ProjectCommands, ProjectFiles
from coase.checkouts.ecosystems.registry import ECOSYSTEMS, is_manifest

_NOT_THE_PRODUCT = re.compile(r"\..*|docs?|examples?|samples?|scripts|third_party|vendor")


def detect(paths: Collection[str], read: Callable[[str], bytes | None]) -> ProjectCommands:
    """Detects the project at the root or, if the root has no manifest, those one folder down."""
    root = ProjectFiles(frozenset(paths), read)
    project = _detect(root)
    if any("/" not in path and is_manifest(path) for path in paths):
        return project
    folders = {path.split("/")[0] for path in paths if path.count("/") == 1 and is_manifest(path)}
    parts = [
        _detect_in(root, each) for each in sorted(folders) if not _NOT_THE_PRODUCT.fullmatch(each)
    ]
    verify = _chain(part.verify for part in parts)
    if project.verify and not verify:
        return project
    return ProjectCommands(verify, _chain(part.setup for part in parts))


def _detect(files: ProjectFiles) -> ProjectCommands:
    def matches(precedence: Precedence) -> list[ProjectCommands]:
        found = (each.detect(files) for each in ECOSYSTEMS if each.precedence == precedence)
        return list(filter(None, found))

    parts = matches("always") + matches("first_match")[:1]
    if not any(part.verify for part in parts):
        parts += matches("fallback")[:1]
    return ProjectCommands(
        verify=_chain(part.verify for part in parts),
        setup=_chain(part.setup for part in parts),
        format=next((part.format for part in parts if part.format), None),
    )


def _detect_in(root: ProjectFiles, folder: str) -> ProjectCommands:
    prefix = folder + "/"
    paths = frozenset(path.removeprefix(prefix) for path in root.paths if path.startswith(prefix))
    files = ProjectFiles(paths, lambda path: root.read(prefix + path))
    project = _detect(files)
    enter = f"cd {shlex.quote(folder)}"
    activate = [
        each.activate
        for each in ECOSYSTEMS
        if each.activate and (commands := each.detect(files)) and commands.setup
    ]
    return ProjectCommands(
        verify=project.verify and f"({_chain([enter, *activate, project.verify])})",
        setup=project.setup and f"({enter} && {project.setup})",
    )


def _chain(commands: Iterable[str | None]) -> str | None:
    return " && ".join(filter(None, commands)) or None
