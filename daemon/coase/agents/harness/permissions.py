"""The policy by which a harness's requests for permission are answered. Nobody is asked."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

_LOOKING = ("read", "search")


@dataclass(frozen=True, slots=True)
class Policy:
    checkout: Path
    denied: Collection[str]

    def objection(self, kind: str, paths: Iterable[str]) -> str | None:
        if kind in self.denied:
            return f"Tools of the kind `{kind}` are not allowed in this run."
        outside = [path for path in paths if not self._is_inside(path)]
        if outside and kind not in _LOOKING:
            return f"{outside[0]} is outside your checkout."
        return None

    def _is_inside(self, path: str) -> bool:
        return Path(os.path.realpath(self.checkout / path)).is_relative_to(self.checkout)
