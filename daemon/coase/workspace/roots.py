"""Finds a workspace's root and its checker options, with no need for git or a settings file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from coase.config.places import CONFIG_NAME, user_config_file

if TYPE_CHECKING:
    from coase.config.settings import CheckSettings

CheckOptions: TypeAlias = "CheckSettings | DefaultCheckOptions"
_ROOT_INDICATORS = (
    (".git",),
    (CONFIG_NAME,),
    ("docs/decisions", "docs/adr", "doc/adr", ".adr-dir"),
)


@dataclass(frozen=True, slots=True)
class DefaultCheckOptions:
    """The defaults of `CheckSettings`, whose import takes as long as checking 10,000 files."""

    decisions: str = "docs/decisions"
    megafile_lines: int = 1000
    exclude: Sequence[str] = ()


def find_root(folder: Path) -> Path | None:
    """Returns the nearest folder with `.git`, or else with coase.toml, or else with decisions."""
    folder = folder.resolve()
    for indicators in _ROOT_INDICATORS:
        for candidate in (folder, *folder.parents):
            if any((candidate / name).exists() for name in indicators):
                return candidate
    return None


def load_check_options(root: Path) -> CheckOptions:
    if not ((root / CONFIG_NAME).exists() or user_config_file().exists()):
        return DefaultCheckOptions()
    from coase.config.loading import load_layers

    return load_layers(root).settings.check
