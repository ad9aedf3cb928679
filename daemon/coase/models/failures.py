"""What a failed call means: whether it may have been billed, and what to do next.

litellm's exception classes differ by provider for one cause, so this reads the HTTP response, or
the transport's error, that they were raised from.
"""

import email.utils
import json
import re
import ssl
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import httpx

from coase.models.catalog import Model
from coase.models.errors import AccountError, ContextOverflowError, RequestError

_E = TypeVar("_E", bound=BaseException)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_BAD_KEY = _any_of("API key not valid", "API key expired", "API_KEY_INVALID")
# Not "exceeded your current quota": Gemini says that of an ordinary rate limit.
_NO_CREDIT = _any_of(
    "credit balance is too low",
    "specified (workspace )?API usage limits",
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credits are depleted",
    r"limit: 0\b",
)
_OVERFLOW = _any_of(
    "context[ _](length|window|size|limit)",
    "prompt (is )?too long",
    "exceeds the maximum number of tokens",
    "input tokens exceed",
    "Request too large for",  # More than OpenAI lets this account send in a minute.
)
_BROKEN_CALL = _any_of("MALFORMED_FUNCTION_CALL", "error parsing tool call")
_STALE_THINKING = _any_of("thinking.*(block|signature)", "encrypted[ _]content", "Item .*rs_")
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')  # Gemini sends no header.
_OVERLOADED = {429, 503, 529}
_GATEWAY_TIMEOUTS = {408, 504, 524}
_LONGEST_QUOTE = 400


@dataclass(frozen=True, slots=True)
class Passing:
    """It may work later."""

    reason: str
    billed: bool = False
    refusal: bool = False
    """The provider is taking no calls, or fewer, from anyone."""
    retry_after: float | None = None
    timed_out: bool = False
    unreadable: bool = False
    """A reply came, but made no sense."""


@dataclass(frozen=True, slots=True)
class Final:
    """It was turned away, and would be again."""

    error: Exception


@dataclass(frozen=True, slots=True)
class BrokenCall:
    """The model answered, but its provider could not parse the call and withheld the reply."""


class StaleThinkingError(RequestError):
    """The history holds thinking that was signed for another prompt, model or account."""


Failure = Passing | Final | BrokenCall


def classify(error: Exception, model: Model, secrets: Iterable[str]) -> Failure:
    answered = _cause(error, httpx.HTTPStatusError)
    body = _body_of(answered.response) if answered else str(error)
    body = _hidden(body, filter(None, [*secrets, model.access.key]))
    if _BROKEN_CALL.search(body):
        return BrokenCall()
    if answered:
        response = answered.response
        return _by_status(response.status_code, body, _retry_after(response.headers, body), model)
    if lost := _cause(error, httpx.TransportError):
        return _by_transport(lost, model)
    # litellm's own verdict, on a request that it would not send or an error sent as a 200.
    if (status := getattr(error, "status_code", 0)) in (400, 401, 402, 403, 404, 429):
        return _by_status(status, body, None, model)
    return Passing(f"an unreadable reply ({_quote(body)})", billed=True, unreadable=True)


def _by_status(status: int, body: str, retry_after: float | None, model: Model) -> Failure:
    said = f"{model.access.host} answered {status} for {model.name}: {_quote(body)}"
    if mend := _mend(status, body, model):
        return Final(AccountError(f"{said.rstrip('.')}. {mend}"))
    if status == 413 or _OVERFLOW.search(body):
        return Final(ContextOverflowError(said))
    if status >= 500 or status in (408, 409, 425, 429):
        return Passing(
            f"HTTP {status} ({_quote(body)})",
            billed=status in _GATEWAY_TIMEOUTS,
            refusal=status in _OVERLOADED or retry_after is not None,
            retry_after=retry_after,
        )
    return Final((StaleThinkingError if _STALE_THINKING.search(body) else RequestError)(said))


def _mend(status: int, body: str, model: Model) -> str | None:
    """What the user must do, if this is for them to mend."""
    section, variable = f'[endpoints."{model.name}"]', model.access.key_variable
    if status == 402 or _NO_CREDIT.search(body):
        return "Add credit to the account, or raise its spending limit."
    if status in (401, 403) or _BAD_KEY.search(body):
        if variable:
            return f"Set {variable} to a valid key that may use this model."
        return f"No key was sent: name its variable with `api_key_env` under {section}."
    if status in (404, 405) or status < 400:
        return "Check the model's name under [models], and the address that it is reached at."
    if "does not support tools" in body or "--enable-auto-tool-choice" in body:
        return f'Set `tools = "json"` under {section}.'
    if "/v1/responses" in body:
        return f"Name it `openai/responses/{model.route.rpartition('/')[2]}` under [models]."
    if "requires more system memory" in body:
        return f"Lower `context_window` under {section}, or choose a smaller model."
    return None


def _by_transport(error: httpx.TransportError, model: Model) -> Failure:
    if _cause(error, ssl.SSLCertVerificationError):
        return Final(
            AccountError(
                f"The certificate of {model.access.host} is not trusted. If a proxy signs it, set "
                "SSL_CERT_FILE to the proxy's certificate and run `coase daemon stop`."
            )
        )
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return Passing("no connection", refusal=True)
    if isinstance(error, httpx.TimeoutException):
        reason = f'no reply in {model.timeout:g} s (`timeout` under [endpoints."{model.name}"])'
        return Passing(reason, billed=True, timed_out=True)
    return Passing("a cut connection", billed=True)


def _cause(error: BaseException | None, kind: type[_E]) -> _E | None:
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, kind):
            return error
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


def _body_of(response: httpx.Response) -> str:
    try:
        return response.text
    except httpx.ResponseNotRead:
        return response.reason_phrase


def _retry_after(headers: httpx.Headers, body: str) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    if date := email.utils.parsedate_tz(value):
        return max(0.0, email.utils.mktime_tz(date) - time.time())
    return float(found[1]) if (found := _RETRY_DELAY.search(body)) else None


def _hidden(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[key]")
    return text


def _quote(body: str) -> str:
    """The provider's own words, as one short line with no escape codes."""
    try:
        said = json.loads(body)["error"]
        body = str(said["message"] if isinstance(said, dict) else said)
    except (ValueError, KeyError, TypeError):
        body = body.partition("\nTraceback")[0]
    line = " ".join(body.split())[:_LONGEST_QUOTE]
    return "".join(filter(str.isprintable, line))
