"""The user's package indexes, proxies and certificates, for commands that have the network."""

import configparser
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from coase.checkouts.jobs import PoolConfig

# Not all that these tools read: a token to publish with, or a folder to install in, must not pass.
_VARIABLE = re.compile(
    r"(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO"
    r"|NIX_SSL_CERT_FILE|NODE_EXTRA_CA_CERTS"
    r"|(PIP|UV)_(\w*INDEX\w*|FIND_LINKS|\w*CERTS?|\w*_HOST|\w*TIMEOUT|PROXY|OFFLINE|\w*_TLS|\w*MIRROR)"
    r"|(NPM_CONFIG|YARN|YARN_NPM|COREPACK_NPM)_(REGISTRY\w*|\w*PROXY|CAFILE|STRICT_SSL|OFFLINE)"
    r"|COREPACK_INTEGRITY_KEYS|CARGO_(HTTP_\w+|NET_\w+|REGISTRIES_\w+_INDEX)"
    r"|GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE)",
    re.IGNORECASE,
)
_UNDER_HOME = (".yarnrc", ".yarnrc.yml", ".m2/settings.xml", ".config/go/env")
_NOT_LENT_TO_CARGO = re.compile(r"^[ \t]*(token|target-dir|rustc-wrapper)\s*=.*", re.MULTILINE)
_NPM_REGISTRY = re.compile(r"^[ \t]*(?:@\S+:)?registry\s*=(.*)", re.MULTILINE)
_NPM_LOGIN = re.compile(r"^[ \t]*(//[^/\s]+)/.*", re.MULTILINE)
_NPM_CA = re.compile(r"^[ \t]*cafile\s*=\s*(.*\S)", re.MULTILINE)
_PIP_AS_UV = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "proxy": "ALL_PROXY",
}


class Indexes:
    """Settings that need changes are lent as copies, in the folder above the checkout's tree."""

    def __init__(self, terms: PoolConfig, above: Path) -> None:
        environ, home = terms.environ, terms.home
        config = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
        pip_files = [
            *(Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf")),
            *(home / ".pip/pip.conf", config / "pip/pip.conf"),
        ]
        named = {name: value for name, value in environ.items() if _VARIABLE.fullmatch(name)}
        npmrc = _lend(above / "npmrc", _without_logins(_text(home / ".npmrc"), named))
        cargo = _text(Path(environ.get("CARGO_HOME") or home / ".cargo") / "config.toml")
        self.cargo_config = _lend(above / ".cargo/config.toml", _NOT_LENT_TO_CARGO.sub("", cargo))
        """Cargo needs to know its mirrors even when it is offline."""
        self.variables = named | {
            "XDG_CONFIG_HOME": str(config),
            "npm_config_userconfig": str(npmrc),
        }
        self.pip_as_uv = _as_uv(_pip_options(pip_files, named))
        """uv reads none of pip's settings by itself."""
        self._files = [*pip_files, npmrc, config / "uv/uv.toml", *map(home.joinpath, _UNDER_HOME)]
        self._values = [*named.values(), *self.pip_as_uv.values(), *_NPM_CA.findall(_text(npmrc))]

    def paths(self) -> list[Path]:
        """The settings files, and the certificates and folders of wheels that they name."""
        return [*self._files, *(path for value in self._values for path in _local_paths(value))]

    def texts(self) -> list[str]:
        """The settings as text, which may hold passwords."""
        assignments = [f"{name}={value}" for name, value in self.variables.items()]
        return [*assignments, *map(_text, self._files)]


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""


def _lend(copy: Path, text: str) -> Path:
    copy.parent.mkdir(exist_ok=True)
    copy.write_text(text)
    return copy


def _without_logins(npmrc: str, variables: dict[str, str]) -> str:
    """Only a registry that the user names gets its token: `npm login` leaves one that publishes."""
    chosen = " ".join([*_NPM_REGISTRY.findall(npmrc), *variables.values()])
    return _NPM_LOGIN.sub(lambda line: line[0] if line[1] in chosen else "", npmrc)


def _pip_options(files: list[Path], variables: dict[str, str]) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    with contextlib.suppress(configparser.Error, UnicodeDecodeError):
        parser.read(files)
    sections = [parser[name] for name in ("global", "install") if name in parser]
    pairs = [pair for section in sections for pair in section.items()]
    pairs += [(name[4:], value) for name, value in variables.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in pairs}


def _as_uv(pip: dict[str, str]) -> dict[str, str]:
    uv = {}
    for option, name in _PIP_AS_UV.items():
        # pip passes over a folder that is not there, where uv would stop.
        words = [
            word
            for word in pip.get(option, "").split()
            if all(path.exists() for path in _local_paths(word))
        ]
        if words:
            uv[name] = ("," if option == "find-links" else " ").join(words)
    if "UV_EXTRA_INDEX_URL" in uv:
        uv["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # uv's name for the way that pip chooses.
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        uv["UV_OFFLINE"] = "1"
    return uv


def _local_paths(value: str) -> Iterator[Path]:
    for word in (
        [value] if value.startswith("/") and "," not in value else re.split(r"[\s,]", value)
    ):
        if word.startswith("file:///"):
            # A local index links to files that lie beside it.
            path = Path(unquote(word.removeprefix("file://")))
            yield path.parent if path.name == "simple" else path
        elif word.startswith("/"):
            yield Path(word)
