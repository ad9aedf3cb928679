"""JavaScript and TypeScript, with npm, pnpm, yarn or bun."""

import json
import re
from collections.abc import Mapping

from coase.checkouts import disk
from coase.checkouts.ecosystems.base import (
    CheckoutContext,
    Ecosystem,
    ProjectCommands,
    ProjectFiles,
    Tooling,
    table,
)

_SCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_OTHER_SUFFIXES = (".json", ".css", ".scss", ".less", ".html", ".vue", ".md", ".yaml", ".yml")
_NPM_REGISTRY = re.compile(r"^[ \t]*(?:@\S+:)?registry\s*=(.*)", re.MULTILINE)
_NPM_LOGIN = re.compile(r"^[ \t]*(//[^/\s]+)/.*", re.MULTILINE)
_NPM_CA = re.compile(r"^[ \t]*cafile\s*=\s*(.*\S)", re.MULTILINE)


def _detect(files: ProjectFiles) -> ProjectCommands | None:
    if not files.has("package.json"):
        return None
    package = files.parse("package.json")
    locks = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
    named = str(package.get("packageManager")).partition("@")[0]
    locked = next((tool for lock, tool in locks.items() if files.has(lock)), "npm")
    tool = named if named in locks.values() else locked
    dependencies = {
        name for key in package if "dependencies" in key.lower() for name in table(package, key)
    }
    test = table(package, "scripts").get("test")
    has_tests = isinstance(test, str) and "no test specified" not in test
    has_setup = dependencies or "workspaces" in package or files.has("pnpm-workspace.yaml")
    return ProjectCommands(
        verify=("bun run test" if tool == "bun" else f"{tool} test") if has_tests else None,
        setup=f"{tool} install" if has_setup else None,
        format="prettier --write --ignore-unknown" if "prettier" in dependencies else None,
    )


def _tooling(context: CheckoutContext) -> Tooling:
    config, slot = context.config, context.slot
    settings = _without_logins(disk.read_text(config.home / ".npmrc"), context.index_variables)
    (npmrc := slot.folder / "npmrc").write_text(settings)
    # Yarn 1 would keep a cache for each checkout. Unlike a variable, this leaves later Yarns alone.
    yarn_cache = json.dumps(str(config.packages / "yarn-1"))
    (yarnrc := slot.folder / ".yarnrc").write_text(f"cache-folder {yarn_cache}\n")
    return Tooling(
        variables={
            "npm_config_cache": slot.scratch / "npm",
            "npm_config_audit": "false",
            "npm_config_fund": "false",
            "npm_config_update_notifier": "false",
            "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
            "COREPACK_HOME": config.packages / "corepack",
            "PNPM_HOME": config.packages / "pnpm",
            "YARN_GLOBAL_FOLDER": config.packages / "yarn",
        },
        offline_variables={"npm_config_offline": "true"},
        online_variables=lambda: {
            "npm_config_userconfig": npmrc,
            "npm_config_cache": config.packages / "npm",
        },
        path=[slot.tree / "node_modules/.bin"],
        index_files=[npmrc, yarnrc, config.home / ".yarnrc", config.home / ".yarnrc.yml"],
        index_values=_NPM_CA.findall(settings),
    )


def _without_logins(npmrc: str, variables: Mapping[str, str]) -> str:
    """Keeps tokens only for registries that the user names: one from `npm login` can publish."""
    chosen = " ".join([*_NPM_REGISTRY.findall(npmrc), *variables.values()])
    return _NPM_LOGIN.sub(lambda line: line[0] if line[1] in chosen else "", npmrc)


ECOSYSTEM = Ecosystem(
    detect=_detect,
    manifests=("package.json", "pnpm-workspace.yaml"),
    lock_files={
        "package-lock.json": "npm install --package-lock-only --ignore-scripts",
        "pnpm-lock.yaml": "pnpm install --lockfile-only --ignore-scripts",
        "yarn.lock": "yarn install",
        "bun.lock": "bun install --lockfile-only",
        "bun.lockb": "bun install",
    },
    settings_files=(".npmrc", ".yarnrc.yml"),
    environment_paths=("node_modules",),
    always_ignored=("node_modules", "*.tsbuildinfo"),
    gitignore=("node_modules/",),
    formatters={
        "prettier": (*_SCRIPT_SUFFIXES, *_OTHER_SUFFIXES),
        "biome|deno": (*_SCRIPT_SUFFIXES, ".json", ".css"),
        "eslint": _SCRIPT_SUFFIXES,
    },
    whole_project_commands=("npm run", "pnpm run", "yarn run", "bun run"),
    inherited_variables=("NODENV_VERSION",),
    index_variables=(
        r"(NPM_CONFIG|YARN|YARN_NPM|COREPACK_NPM)_(REGISTRY\w*|\w*PROXY|CAFILE|STRICT_SSL|OFFLINE)",
        "COREPACK_INTEGRITY_KEYS|NODE_EXTRA_CA_CERTS",
    ),
    toolchain_variables=("VOLTA_HOME",),
    toolchain_paths=(".volta",),
    dependency_folders=("node_modules",),
    tooling=_tooling,
)
