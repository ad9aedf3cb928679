"""Every Python process of a check imports this first. It attaches each runner's module."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_RUNNERS = {"_pytest.config": "pytest", "unittest.runner": "unittest"}
"""A runner's own module, and the module here whose `patch` is given it once it has loaded."""


class _Finder:
    def __init__(self) -> None:
        self._waiting = dict(_RUNNERS)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        runner = self._waiting.pop(name, None)
        spec = importlib.util.find_spec(name) if runner else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_patch(module: ModuleType) -> None:
            load(module)
            if module.__name__ == name:  # A loader may serve many modules.
                importlib.import_module(f"{__package__}.{runner}").patch(module)

        spec.loader.exec_module = load_and_patch  # type: ignore[method-assign]
        return spec


sys.meta_path.insert(0, _Finder())
