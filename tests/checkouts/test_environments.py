"""Setup, and real Python, Node and Rust projects in the sandbox."""

import json
import subprocess
import sys

import pytest
from uv import find_uv_bin

from coase.checkouts.ecosystems.detection import detect
from tests.support.checkouts import check, crate_registry, make_wheel, output, run
from tests.support.programs import need
from tests.support.repositories import edits

PYPROJECT = """\
[project]
name = "shop"
version = "1"
dependencies = {}

[build-system]
requires = ["uv_build"]
build-backend = "uv_build"
"""
PYTHON = {
    "pyproject.toml": PYPROJECT.format([]),
    "src/shop/__init__.py": "PRICE = 1\n",
    "test_shop.py": (
        "import shop, unittest\n"
        "class Shop(unittest.TestCase):\n"
        "    def test_price(self): self.assertEqual(shop.PRICE, 2)\n"
    ),
}
COUNT = 'echo . >> "$XDG_CACHE_HOME.count"'
COUNTED = 'grep -c . "$XDG_CACHE_HOME.count"'


def detected(draft):
    return detect(list(draft.paths()), lambda path: draft.file(path).content)


def give_editable_venv(site):
    """The user's own environment, active, with the user's tree installed in it."""
    venv = site.root / ".venv"
    uv = [find_uv_bin(), "--quiet", "--offline", "--no-cache"]
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    subprocess.run([*uv, "pip", "install", "--python", venv, "-e", site.root], check=True)
    site.environ |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{site.environ['PATH']}"}
    return lambda: {path: path.lstat().st_mtime_ns for path in venv.rglob("*")}


async def test_python_works_in_an_empty_repository(make_site, mode):
    site = make_site()
    site.environ["PATH"] = "/usr/bin:/bin"
    both = (
        "python -c 'print(1)' & python3 -c 'import sys; print(int(sys.prefix != sys.base_prefix))'"
    )
    async with site.pool(mode) as pool:
        result = await run(pool, site.draft(), f"({both}; wait) | tr -d '\\n'; ls -A")
    assert (result.output, result.edits) == ("11.git\n", {})


async def test_checks_test_the_draft_and_the_users_venv_is_unchanged(make_site, mode):
    site = make_site(PYTHON)
    state = give_editable_venv(site)
    before = state()
    fixed = site.draft({"src/shop/__init__.py": "PRICE = 2\n"})
    async with site.pool(mode) as pool:
        failing = await check(pool, site.draft(), detected(fixed).verify)
        passing = await check(pool, fixed, detected(fixed).verify)
        reinstalled = await run(pool, fixed, "pip install -e . && echo $PATH $VIRTUAL_ENV")
    assert "1 != 2" in failing.output
    assert passing.exit_code == 0, passing.output
    assert (reinstalled.exit_code, reinstalled.edits) == (0, {})
    assert str(site.root) not in reinstalled.output
    assert state() == before


@pytest.mark.local
async def test_a_worker_adds_a_dependency_by_editing_the_manifest(make_site):
    site = make_site(PYTHON)
    make_wheel(site.home / "wheels", "tax", "RATE = 7")
    (site.home / ".config/pip").mkdir(parents=True)
    (site.home / ".config/pip/pip.conf").write_text(f"[global]\nfind-links = {site.home}/wheels\n")
    rate = "python -c 'import tax; print(tax.RATE)'"
    async with site.pool(run={"workers": 1}) as pool:
        added = site.draft({"pyproject.toml": PYPROJECT.format(["tax"])})
        assert await output(pool, added, rate) == "7"
        assert "No module named 'tax'" in (await run(pool, site.draft(), rate, "other")).output
        wrong = await run(pool, site.draft({"pyproject.toml": PYPROJECT.format(["absent"])}), rate)
        assert wrong.setup_failed and wrong.exit_code != 0 and "absent" in wrong.output
        assert await output(pool, added, rate) == "7"


async def test_uv_run_shares_the_environment_of_a_project_that_needs_no_setup(make_site):
    site = make_site({"pyproject.toml": "[project]\nname = 'shop'\nversion = '1'\n"})
    prefix = "python -c 'import os, sys; print(os.path.realpath(sys.prefix))'"
    async with site.pool() as pool:
        plain, with_uv = (await output(pool, site.draft(), f"{prefix}; uv run -q {prefix}")).split()
    assert plain == with_uv


@pytest.mark.local
async def test_pytest_is_supplied_to_a_project_that_does_not_declare_it(make_site):
    site = make_site(PYTHON)
    make_wheel(site.home / "wheels", "pytest", "print('supplied')")
    site.environ["UV_FIND_LINKS"] = str(site.home / "wheels")
    async with site.pool() as pool:
        assert await output(pool, site.draft(), "python -m pytest; pytest") == "supplied\nsupplied"


async def test_setup_runs_again_only_when_it_must(make_site):
    site = make_site({"setup.sh": f"mkdir -p .venv; {COUNT}", "a": "1"})
    settings = {"setup": "sh ./setup.sh"}
    async with site.pool(run=settings) as pool:
        assert await output(pool, site.draft(), COUNTED) == "1"
        assert await output(pool, site.draft({"a": "2"}), COUNTED, "other") == "1"
    async with site.pool(run=settings) as pool:
        assert await output(pool, site.draft(), f"{COUNTED}; git clean -qfdx") == "1"
        assert await output(pool, site.draft(), COUNTED) == "2"
        assert await output(pool, site.draft({"requirements.txt": ""}), COUNTED) == "3"
        edited = site.draft({"requirements.txt": "", "setup.sh": COUNT})
        assert await output(pool, edited, COUNTED) == "4"
        pool.setup = ""
        assert (
            await output(pool, site.draft({"requirements.txt": "absent"}), "ls -A | wc -l") == "4"
        )


async def test_what_setup_made_joins_the_draft_and_stays_for_checks(make_site):
    site = make_site()
    setup = f"printf 1 > uv.lock; printf 2 > generated; {COUNT}"
    async with site.pool(run={"setup": setup}) as pool:
        for _ in range(2):
            checked = await check(pool, site.draft(), "cat generated; echo > uv.lock; touch other")
            assert (checked.output, checked.edits) == ("2", edits({"uv.lock": "1"}))
        result = await run(pool, site.draft(), "true")
        assert result.edits == edits({"uv.lock": "1", "generated": "2"})
        again = await run(pool, site.draft().changed(result.edits), COUNTED)
        assert (again.output, again.edits) == ("1\n", {})
    async with site.pool(run={"setup": setup}) as pool:
        assert (await check(pool, site.draft({"uv.lock": "1"}), "cat generated")).output == "2"


async def test_a_node_project_gains_a_manifest_and_a_lock_file(make_site):
    need("npm")
    site = make_site({"tax/package.json": '{"name": "tax"}', "tax/index.js": "exports.rate = 7"})
    package = {"name": "shop", "scripts": {"test": "node -p 'require(\"tax\").rate * 6'"}}
    draft = site.draft(
        {"package.json": json.dumps(package | {"dependencies": {"tax": "file:tax"}})}
    )
    async with site.pool() as pool:
        assert await output(pool, site.draft(), "ls") == "tax"
        result = await check(pool, draft, detected(draft).verify)
        assert result.output.endswith("42\n") and list(result.edits) == ["package-lock.json"]
        conflicted = draft.changed(edits({"package-lock.json": "<<<<<<< ours\n"}))
        relocked = await pool.relock(conflicted, ["package-lock.json"], owner="worker")
    assert relocked.edits == result.edits


async def test_a_rust_project_builds_afresh_and_is_relocked(make_site):
    need("cargo")
    manifest = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'.format
    site = make_site(
        {
            "Cargo.toml": manifest("shop") + '[dependencies]\ntax = { path = "tax" }\n',
            "src/lib.rs": "#[test] fn rate() { assert_eq!(tax::RATE, 7); }",
            "tax/Cargo.toml": manifest("tax"),
            "tax/src/lib.rs": "pub const RATE: u8 = 7;",
        }
    )
    verify = detected(site.draft()).verify + " --lib"
    async with site.pool() as pool:
        passing = await run(pool, site.draft(), verify)
        assert "1 passed" in passing.output and list(passing.edits) == ["Cargo.lock"]
        failing = await run(pool, site.draft({"tax/src/lib.rs": "pub const RATE: u8 = 8;"}), verify)
        assert "1 failed" in failing.output
        damaged = site.draft({"Cargo.lock": "<<<<<<< ours\n"})
        assert (await pool.relock(damaged, ["Cargo.lock"], owner="worker")).edits == passing.edits
        broken = damaged.changed(edits({"Cargo.toml": "["}))
        refused = await pool.relock(broken, ["Cargo.lock"], owner="worker")
    assert refused.exit_code != 0 and not refused.edits


@pytest.mark.local
async def test_a_crate_that_setup_fetched_is_built_without_the_network(make_site, tmp_path):
    need("cargo")
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\n[dependencies]\ntax = "1"\n'
    test = "extern crate tax; #[test] fn rate() { assert_eq!(tax::RATE, 7); }"
    site = make_site({"Cargo.toml": manifest, "src/lib.rs": test})
    with crate_registry(tmp_path / "registry", "tax", "pub const RATE: u8 = 7;") as index:
        (site.home / ".cargo").mkdir()
        (site.home / ".cargo/config.toml").write_text(
            f'source.crates-io.replace-with = "mirror"\nsource.mirror.registry = "{index}"\n'
        )
        async with site.pool() as pool:
            result = await check(pool, site.draft(), "cargo test --lib")
    assert "1 passed" in result.output and list(result.edits) == ["Cargo.lock"], result.output


async def test_a_python_project_that_compiles_code_is_installed_again_when_that_changes(make_site):
    site = make_site({"setup.py": "setup(ext_modules=...)", "a.c": "1", ".gitignore": "*.so"})
    async with site.pool(run={"setup": "cat *.c > a.so"}) as pool:
        assert await output(pool, site.draft(), "cat a.so") == "1"
        assert await output(pool, site.draft({"a.c": "2"}), "cat a.so") == "2"


async def test_committed_packages_are_not_taken_for_an_environment(make_site):
    site = make_site({"node_modules/a.js": "1"})
    async with site.pool() as pool:
        result = await run(pool, site.draft(), "cat node_modules/a.js")
    assert (result.output, result.edits) == ("1", {})
