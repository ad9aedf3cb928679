"""The settings that apply to every project, whatever its language."""

import os

from coase.checkouts.ecosystems.base import CheckoutContext, Ecosystem, Tooling

_REPORT_FOLDERS = (".", "build", "reports", "test-reports", "test-results", "test-results/*")


def _tooling(context: CheckoutContext) -> Tooling:
    config, slot = context.config, context.slot
    return Tooling(
        variables={
            "HOME": config.home,
            "XDG_CACHE_HOME": slot.scratch / "cache",
            "COASE_JUNIT": slot.junit,
            "COASE_SLOT": str(slot.number),
            # With `dumb` or NO_COLOR, healthy tests of terminal programs fail.
            "TERM": "xterm",
            "PAGER": "cat",
            "EDITOR": "true",
            "GIT_PAGER": "cat",
            "GIT_EDITOR": "true",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CONFIG_GLOBAL": os.devnull,
        },
        online_variables=lambda: {"XDG_CONFIG_HOME": config.config_home},
        index_values=list(context.index_variables.values()),
    )


ECOSYSTEM = Ecosystem(
    settings_files=(".gitignore",),
    always_ignored=(".DS_Store",),
    gitignore=(".env", ".DS_Store", "/build/", "/dist/"),
    formatters={"shfmt": (".sh", ".bash")},
    report_globs=tuple(f"{folder}/*.xml" for folder in _REPORT_FOLDERS),
    inherited_variables=("LANG", "LANGUAGE", r"LC_\w+", "TZ", "USER", "LOGNAME"),
    index_variables=(
        "(HTTPS?|ALL|NO)_PROXY",
        "SSL_CERT_(FILE|DIR)|CURL_CA_BUNDLE|GIT_SSL_CAINFO|NIX_SSL_CERT_FILE",
    ),
    toolchain_variables=("ASDF_DATA_DIR", "MISE_DATA_DIR", "DOTNET_ROOT"),
    toolchain_paths=(".asdf", ".tool-versions", ".local/share/mise", ".config/mise/config.toml"),
    tooling=_tooling,
)
