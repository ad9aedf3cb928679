"""Chooses a model for each role, and finds API keys in the environment, without litellm."""

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import dataclass

from coase.config.settings import Endpoint, ModelSettings, Settings, is_harness
from coase.models import ollama
from coase.models.access import OLLAMA, access_to, first_set, key_variables
from coase.models.errors import AccountError
from coase.records.errors import CoaseError

# For each provider, in order of preference: a planner and a worker.
DEFAULTS = {
    "anthropic": ("anthropic/claude-opus-5-5", "anthropic/claude-haiku-4-5"),
    "openai": ("openai/gpt-6.2-sol", "openai/gpt-5.4-mini"),
    "gemini": ("gemini/gemini-pro-latest", "gemini/gemini-flash-latest"),
}

_KEY_VARIABLE = re.compile(
    r"\w+_API_KEY|ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN"
    r"|AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_BEDROCK)"
)
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
# Local servers take words such as "ollama" for a key. Hiding those would mangle ordinary text.
_SHORTEST_KEY = 12


@dataclass(frozen=True, slots=True)
class ModelChoice:
    models: ModelSettings
    """With every role filled."""
    note: str | None
    """What was chosen for the user, and why."""


def choose_models(settings: Settings, environ: Mapping[str, str]) -> ModelChoice:
    """Fill the roles that the settings leave open. It may ask Ollama, and so may block."""
    given = settings.models
    if given.planner and given.worker:
        return ModelChoice(_filled(given, given.planner, given.worker), None)
    if only := given.planner or given.worker:
        other = "worker" if given.planner else "planner"
        note = f"`models.{other}` is not set, so {only} both plans and works."
        return ModelChoice(_filled(given, only, only), note)
    planner, worker, reason = _default_models(environ)
    split = "both plans and works" if planner == worker else f"plans and {worker} works"
    note = f"{reason}, so {planner} {split}. Set [models] in coase.toml to choose others."
    return ModelChoice(_filled(given, planner, worker), note)


def secrets_in(settings: Settings, environ: Mapping[str, str]) -> set[str]:
    """The keys in this environment, whether or not the run uses them."""
    named = {endpoint.api_key_env for endpoint in settings.endpoints.values()}
    for glob in (glob for harness in settings.harnesses.values() for glob in harness.env):
        named.update(name for name in fnmatch.filter(environ, glob) if _SECRET_NAME.search(name))
    keys = (v.strip() for k, v in environ.items() if k in named or _KEY_VARIABLE.fullmatch(k))
    return {key for key in keys if len(key) >= _SHORTEST_KEY}


def helper_for(planner: str, worker: str) -> str:
    """The model for small jobs: the worker, unless it is a harness, which is slow to start."""
    return planner if is_harness(worker) else worker


def _filled(given: ModelSettings, planner: str, worker: str) -> ModelSettings:
    if given.compressor and is_harness(given.compressor):
        raise CoaseError("`models.compressor` must be a model. A harness compresses for itself.")
    helper = helper_for(planner, worker)
    compressors = (name for name in (helper, *given.names) if not is_harness(name))
    return ModelSettings(
        planner=planner,
        worker=worker,
        arbiter=given.arbiter or planner,
        reconciler=given.reconciler or planner,
        decomposer=given.decomposer or planner,
        friend=given.friend or planner,
        compressor=given.compressor or next(compressors, helper),
        reviewers=given.reviewers or [helper],
    )


def _default_models(environ: Mapping[str, str]) -> tuple[str, str, str]:
    """A planner, a worker and why: from the first provider that has a key, or else from Ollama."""
    for provider, (planner, worker) in DEFAULTS.items():
        if variable := first_set(key_variables(provider), environ):
            return planner, worker, f"{variable} is set"
    server = access_to("Ollama", OLLAMA, Endpoint(), environ)
    try:
        found = {name: ollama.capabilities_of(name, server) for name in ollama.installed(server)}
    except AccountError:
        raise CoaseError(
            "No model is available. Export ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, "
            f"start Ollama (none answers at {server.host}), or set [models] in coase.toml."
        ) from None
    usable = [name for name, capabilities in found.items() if capabilities.chats]
    if not usable:
        raise CoaseError(
            f"Ollama at {server.host} has no chat model. Run `ollama pull qwen3-coder`, or export "
            "ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY."
        )
    # One model for every role, since a second would evict the first from memory.
    best = max(usable, key=lambda name: (found[name].calls_tools, "code" in name))
    return f"{OLLAMA}/{best}", f"{OLLAMA}/{best}", f"Ollama is running at {server.host}"
