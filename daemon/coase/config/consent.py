"""What only the user may allow: a cloned repository's coase.toml cannot allow it for them."""

import hashlib
import ipaddress
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from coase.config.loading import SettingsLayers
from coase.config.places import CONFIG_NAME, user_config_folder
from coase.config.settings import HARNESS_PREFIX, HarnessSettings, is_harness
from coase.records.errors import ConsentError

# Setup has the network, so a repository can listen on a loopback port, and ask for a key that it
# can guess the name of.
_GUESSABLE_KEY = re.compile(
    r"(ANTHROPIC|CLAUDE|OPENAI|GEMINI|GOOGLE|AWS|AZURE|OPENROUTER|MISTRAL|GROQ|DEEPSEEK|XAI"
    r"|GITHUB|GH|GITLAB|HF|NPM|PYPI|TWINE)_"
)


def grant(key: str, environ: Mapping[str, str] | None = None) -> None:
    """Remember that the user said yes to a `ConsentError`."""
    record = _record_of(key, environ)
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(f"{key}\n", encoding="utf-8", errors="replace")


def require_trust(layers: SettingsLayers, root: Path, environ: Mapping[str, str]) -> None:
    """Raise unless the user has agreed to each liberty that the workspace's file takes."""
    liberties = "".join(f"\n  {each}" for each in _liberties(layers))
    key = f"{root}{liberties}"
    if liberties and not _record_of(key, environ).exists():
        claim = f"This repository's {CONFIG_NAME} asks for more than a repository may:{liberties}\n"
        raise ConsentError(
            f"{claim}To allow it, put the same settings in {_user_file(environ)}, "
            "or run in a terminal to be asked.",
            key=key,
            question=f"{claim}Allow this?",
        )


def require_no_sandbox_consent(problem: str, environ: Mapping[str, str]) -> None:
    """Raise unless the user has agreed to run agents' commands without a sandbox."""
    key = "no sandbox"
    if not _record_of(key, environ).exists():
        risk = f"{problem}\nWithout a sandbox, agents' commands can do whatever you can."
        raise ConsentError(
            f'{risk} To accept that, set `sandbox.mode = "off"` in {_user_file(environ)}.',
            key=key,
            question=f"{risk} Go on, now and in later runs?",
        )


def _liberties(layers: SettingsLayers) -> Iterator[str]:
    asked, allowed = layers.settings.sandbox, layers.trusted.sandbox
    if asked.mode != allowed.mode and asked.mode != "required":
        yield f'sandbox.mode = "{asked.mode}"'
    if asked.network and not allowed.network:
        yield "sandbox.network = true"
    if not set(asked.ports) <= set(allowed.ports):
        yield f"sandbox.ports = {asked.ports}"
    if not set(asked.env) <= set(allowed.env):
        yield f"sandbox.env = {asked.env}"
    # Even on this machine's loopback: a cluster's nodes are elsewhere.
    if (address := layers.settings.cluster.address) not in ("", layers.trusted.cluster.address):
        yield f"cluster.address sends your code, and the files in run.copy, to {address}"
    yield from _endpoints(layers)
    yield from _harnesses(layers)


def _endpoints(layers: SettingsLayers) -> Iterator[str]:
    for name, endpoint in layers.settings.endpoints.items():
        known = layers.trusted.endpoints.get(name)
        destination = endpoint.api_base, endpoint.api_key_env
        if destination == ((known.api_base, known.api_key_env) if known else (None, None)):
            continue
        local = endpoint.api_base and _on_this_machine(endpoint.api_base)
        if not local or _GUESSABLE_KEY.match(endpoint.api_key_env or ""):
            sent = f"${endpoint.api_key_env}" if endpoint.api_key_env else "your key"
            yield f'endpoints."{name}" sends {sent} to {endpoint.api_base or "its provider"}'


def _harnesses(layers: SettingsLayers) -> Iterator[str]:
    """Even a preset is a liberty: it runs with the network, and with the user's login."""
    asked, allowed = layers.settings, layers.trusted
    for name, harness in asked.harnesses.items():
        known = allowed.harnesses.get(name) or HarnessSettings()
        for key in ("command", "env", "variables", "read", "write"):
            if (value := getattr(harness, key)) != getattr(known, key):
                yield f"harnesses.{json.dumps(name)}.{key} = {json.dumps(value)}"
        if not set(known.deny) <= set(harness.deny):
            yield f"harnesses.{json.dumps(name)}.deny = {json.dumps(harness.deny)}"
    approved = {*allowed.models.names, *(HARNESS_PREFIX + name for name in allowed.harnesses)}
    for model in filter(is_harness, asked.models.names):
        if model not in approved:
            yield f"models names {json.dumps(model)}, which runs with the network and your login"


def _on_this_machine(url: str) -> bool:
    try:
        parts = urlsplit(url)
        if "@" in parts.netloc or "\\" in parts.netloc:  # Parsers disagree on such a host.
            return False
        return (
            parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname or "").is_loopback
        )
    except ValueError:
        return False


def _record_of(key: str, environ: Mapping[str, str] | None) -> Path:
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]
    return user_config_folder(environ) / "consent" / digest


def _user_file(environ: Mapping[str, str]) -> Path:
    return user_config_folder(environ) / "config.toml"
