"""Where a workspace starts, and how it wants to be checked. Neither needs git or settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coase.config.places import CONFIG_NAME, user_config_folder
from coase.workspace.index import CheckOptions

_SIGNS_OF_A_ROOT = (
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
    """The nearest folder with `.git`; failing that with coase.toml; failing that with decisions."""
    folder = folder.resolve()
    for signs in _SIGNS_OF_A_ROOT:
        for candidate in (folder, *folder.parents):
            if any((candidate / sign).exists() for sign in signs):
                return candidate
    return None


def load_check_options(root: Path) -> CheckOptions:
    if not ((root / CONFIG_NAME).exists() or (user_config_folder() / "config.toml").exists()):
        return DefaultCheckOptions()
    from coase.config.loading import load_settings

    return load_settings(root).check
