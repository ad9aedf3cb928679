"""Questions that span all ecosystems."""

from coase.checkouts.ecosystems.registry import is_lock_file, takes_paths


def test_lock_files_are_known_in_any_folder():
    assert is_lock_file("web/package-lock.json") and is_lock_file("uv.lock")
    assert not is_lock_file("src/mutex.lock")


def test_formatters_for_whole_projects_get_no_paths():
    assert not takes_paths("cargo fmt --all") and not takes_paths("cd web && npm run format")
    assert takes_paths("gofmt -w") and takes_paths("make tools && black")
