"""Elixir, with Mix."""

from coase.checkouts.ecosystems.base import Ecosystem, ProjectCommands

_COMMANDS = ProjectCommands("mix test", "mix deps.get", "mix format")

ECOSYSTEM = Ecosystem(
    detect=lambda files: _COMMANDS if files.has("mix.exs") else None,
    precedence="first_match",
    manifests=("mix.exs",),
    lock_files={"mix.lock": "mix deps.get"},
    formatters={"mix": (".ex", ".exs")},
)
