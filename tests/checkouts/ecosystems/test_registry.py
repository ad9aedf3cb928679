"""Questions that span all ecosystems."""

import importlib
import pkgutil

from coase.checkouts import ecosystems
from coase.checkouts.ecosystems.registry import ECOSYSTEMS, is_lock_file, takes_paths


def test_every_ecosystem_is_registered():
    names = [each.name for each in pkgutil.iter_modules(ecosystems.__path__)]
    modules = [importlib.import_module(f"{ecosystems.__name__}.{name}") for name in names]
    assert len(ECOSYSTEMS) == sum(hasattr(module, "ECOSYSTEM") for module in modules)


def test_lock_files_are_known_in_any_folder():
    assert is_lock_file("web/package-lock.json") and is_lock_file("uv.lock")
    assert not is_lock_file("src/mutex.lock")


def test_formatters_for_whole_projects_get_no_paths():
    assert not takes_paths("cargo fmt --all") and not takes_paths("cd web && npm run format")
    assert takes_paths("gofmt -w") and takes_paths("make tools && black")
