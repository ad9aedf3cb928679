"""Classifies a failed call: whether it may have been billed, and whether to retry it.

litellm raises different classes for one cause, depending on the provider, so this module reads the
HTTP response or the transport error behind them.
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
from coase.models.messages import Reply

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
_MALFORMED_CALL = _any_of("MALFORMED_FUNCTION_CALL", "error parsing tool call")
_MALFORMED_CALL_CORRECTION = (
    "Your tool call could not be parsed, so nothing was run. Send it again, with arguments that "
    "are one valid JSON object. If it was long, split the work into smaller calls."
)
_STALE_THINKING = _any_of("thinking.*(block|signature)", "encrypted[ _]content", "Item .*rs_")
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')  # Gemini sends no header.
_OVERLOADED = {429, 503, 529}
_GATEWAY_TIMEOUTS = {408, 504, 524}
_MAX_QUOTE_CHARACTERS = 400


@dataclass(frozen=True, slots=True)
class TransientFailure:
    """The call may succeed if it is retried."""

    reason: str
    billed: bool = False
    refusal: bool = False
    """The provider is down or overloaded, so all callers should slow down."""
    retry_after: float | None = None
    timed_out: bool = False
    unreadable: bool = False
    """A response arrived, but was empty or could not be parsed."""


class StaleThinkingError(RequestError):
    """The history holds thinking that was signed for another prompt, model or account."""


Failure = TransientFailure | Exception
"""An exception is permanent: the provider rejected the call, and would do so again."""


def classify(error: Exception, model: Model, secrets: Iterable[str]) -> Failure | Reply:
    """Returns an empty reply with a correction if the provider withheld a malformed tool call."""
    status_error = _find_cause(error, httpx.HTTPStatusError)
    body = _body_of(status_error.response) if status_error else str(error)
    for secret in sorted([*secrets, *model.access.secrets], key=len, reverse=True):
        body = body.replace(secret, "[key]")
    if _MALFORMED_CALL.search(body):
        return Reply({"role": "assistant", "content": ""}, correction=_MALFORMED_CALL_CORRECTION)
    if status_error:
        response = status_error.response
        return _classify_status(response.status_code, body, model, _retry_after(response, body))
    if transport_error := _find_cause(error, httpx.TransportError):
        return _classify_transport(transport_error, model)
    # litellm's own status, for a request that it would not send or an error sent as a 200.
    if (status := getattr(error, "status_code", 0)) in (400, 401, 402, 403, 404, 429):
        return _classify_status(status, body, model, None)
    return TransientFailure(f"an unreadable reply ({_quote(body)})", billed=True, unreadable=True)


def _classify_status(status: int, body: str, model: Model, retry_after: float | None) -> Failure:
    message = f"{model.access.host} answered {status} for {model.name}: {_quote(body)}"
    if remedy := _user_remedy(status, body, model):
        return AccountError(f"{message.rstrip('.')}. {remedy}")
    if status == 413 or _OVERFLOW.search(body):
        return ContextOverflowError(message)
    if status >= 500 or status in (408, 409, 425, 429):
        return TransientFailure(
            f"HTTP {status} ({_quote(body)})",
            billed=status in _GATEWAY_TIMEOUTS,
            refusal=status in _OVERLOADED or retry_after is not None,
            retry_after=retry_after,
        )
    return (StaleThinkingError if _STALE_THINKING.search(body) else RequestError)(message)


def _user_remedy(status: int, body: str, model: Model) -> str | None:
    """Advice for the user, if only the user can fix this error."""
    section = f'[endpoints."{model.name}"]'
    if status == 402 or _NO_CREDIT.search(body):
        return "Add credit to the account, or raise its spending limit."
    if status in (401, 403) or _BAD_KEY.search(body):
        return model.access.remedy(model.name, body)
    if status in (404, 405) or status < 400:
        return "Check the model's name under [models], and the address that it is reached at."
    if "does not support tools" in body or "--enable-auto-tool-choice" in body:
        return f'Set `tools = "json"` under {section}.'
    if "/v1/responses" in body:
        return f"Name it `openai/responses/{model.route.rpartition('/')[2]}` under [models]."
    if "requires more system memory" in body:
        return f"Lower `context_window` under {section}, or choose a smaller model."
    return None


def _classify_transport(error: httpx.TransportError, model: Model) -> Failure:
    if _find_cause(error, ssl.SSLCertVerificationError):
        return AccountError(
            f"The certificate of {model.access.host} is not trusted. If a proxy signs it, set "
            "SSL_CERT_FILE to the proxy's certificate and run `coase daemon stop`."
        )
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        return TransientFailure("no connection", refusal=True)
    if isinstance(error, httpx.TimeoutException):
        reason = f'no reply in {model.timeout:g} s (`timeout` under [endpoints."{model.name}"])'
        return TransientFailure(reason, billed=True, timed_out=True)
    return TransientFailure("a dropped connection", billed=True)


def _find_cause(error: BaseException | None, kind: type[_E]) -> _E | None:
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


def _retry_after(response: httpx.Response, body: str) -> float | None:
    value = response.headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    if date := email.utils.parsedate_tz(value):
        return max(0.0, email.utils.mktime_tz(date) - time.time())
    return float(found[1]) if (found := _RETRY_DELAY.search(body)) else None


def _quote(body: str) -> str:
    """The provider's error message, as one short line with no escape codes."""
    try:
        message = json.loads(body)["error"]
        body = str(message["message"] if isinstance(message, dict) else message)
    except (ValueError, KeyError, TypeError):
        body = body.partition("\nTraceback")[0]
    line = " ".join(body.split())[:_MAX_QUOTE_CHARACTERS]
    return "".join(filter(str.isprintable, line))
