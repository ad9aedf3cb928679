"""Swift, with its package manager."""

from coase.checkouts.ecosystems.base import Ecosystem, ProjectCommands

_COMMANDS = ProjectCommands("swift test", "swift package resolve")

ECOSYSTEM = Ecosystem(
    detect=lambda files: _COMMANDS if files.has("Package.swift") else None,
    precedence="first_match",
    manifests=("Package.swift",),
    lock_files={"Package.resolved": "swift package resolve"},
    formatters={"swiftformat|swift-format": (".swift",)},
)
