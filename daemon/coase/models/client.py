"""The entry point for model calls: applies the budget, throttling, retries and fallbacks."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import ClassVar

import anyio
import anyio.to_thread

from coase.config.settings import Endpoint, Settings, is_harness
from coase.journal.ledger import Ledger
from coase.models import backend, litellm_format
from coase.models.budget import BudgetGuard, Reservation
from coase.models.catalog import Model, TokenLimits, resolve_model
from coase.models.choice import secrets_in
from coase.models.errors import RequestError
from coase.models.estimator import TokenEstimator
from coase.models.failures import StaleThinkingError, TransientFailure, classify
from coase.models.messages import Reply, Request, calls_in, without_thinking
from coase.models.throttle import OutageTracker, Throttle
from coase.records.errors import CoaseError
from coase.records.events import Noticed

# Each may be billed, and this many for one request means that retrying will not help.
_MAX_UNREADABLE_REPLIES = 8
# A harness manages its own context. These limits only size its briefing and tool results.
_HARNESS_LIMITS = TokenLimits(context_window=128_000, max_output_tokens=16_000)


async def warm_up() -> None:
    """Load litellm off the event loop, so that the first run does not wait for it."""
    await anyio.to_thread.run_sync(backend.load, abandon_on_cancel=True)


class ModelClient:
    """Calls one run's models.

    Keys and addresses come from `environ`, since the daemon outlives the shell that started it.
    """

    _open_clients: ClassVar[set["ModelClient"]] = set()  # They share litellm's connections.

    def __init__(
        self,
        settings: Settings,
        environ: Mapping[str, str],
        budget: BudgetGuard,
        ledger: Ledger,
        *,
        initial_backoff: float = 0.5,
    ) -> None:
        self._endpoints = defaultdict(Endpoint, settings.endpoints)
        self._environ = environ
        self._secrets = secrets_in(settings, environ)
        self._budget = budget
        self._ledger = ledger
        self._models: dict[str, Model] = {}
        self._fallbacks: dict[str, Model] = {}  # Keyed by the primary model.
        self._throttle_for = cache(lambda host: Throttle(host, self._notify, initial_backoff))
        self._outages = OutageTracker(self._notify, initial_backoff)
        self._preparing = anyio.Lock()
        self._estimator = TokenEstimator()
        self._call_ids: set[str] = set()

    async def prepare(self, names: Iterable[str]) -> None:
        """Raise CoaseError for a model that cannot be used. Nothing is spent."""
        async with self._preparing:
            for name in names:
                if name not in self._models and not is_harness(name):
                    await self._resolve_with_fallback(name)

    def limits(self, model: str) -> TokenLimits:
        """Call `prepare` first."""
        return _HARNESS_LIMITS if is_harness(model) else self._models[model].limits

    def estimate_tokens(self, request: Request) -> int:
        """The likely size of the prompt."""
        return self._estimator.estimate(request).likely

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply, or raise one of the errors in `coase.models.errors`."""
        if request.model not in self._models:
            await self.prepare([request.model])
        self._open_clients.add(self)
        try:
            reply = await self._complete_with_retries(request)
        except StaleThinkingError:
            reply = await self._complete_with_retries(_without_thinking(request))
        self._assign_call_ids(reply, request)
        return reply

    async def aclose(self) -> None:
        if self._open_clients == {self}:
            with anyio.CancelScope(shield=True):
                await backend.close()
        self._open_clients.discard(self)

    async def _resolve_with_fallback(self, name: str) -> None:
        if fallback := self._endpoints[name].fallback:
            if is_harness(fallback):
                raise CoaseError(f'`fallback` under [endpoints."{name}"] cannot be a harness.')
            self._fallbacks[name] = await self._resolve(fallback)
        self._models[name] = await self._resolve(name)

    async def _resolve(self, name: str) -> Model:
        return await anyio.to_thread.run_sync(
            resolve_model, name, self._endpoints[name], self._environ, abandon_on_cancel=True
        )

    async def _complete_with_retries(self, original: Request) -> Reply:
        tries: Counter[str] = Counter()
        unreadable = 0
        while True:
            model = self._model_for(original)
            is_fallback = model.name != original.model
            request = original
            if is_fallback:  # Thinking is signed for one model.
                request = replace(_without_thinking(original), model=model.name)
            throttle = self._throttle_for(model.access.host)
            prompt = self._estimator.estimate(request).at_most
            worst_case = model.prices.worst_case(prompt, model.limits.max_output_tokens)
            tries[model.name] += 1
            await model.access.renew()
            async with throttle.slot(), self._budget.reserve(request, worst_case) as reservation:
                sent_at = anyio.current_time()
                outcome = await self._send(request, model, reservation)
                if isinstance(outcome, Reply):
                    throttle.succeeded(anyio.current_time() - sent_at)
                    self._outages.succeeded(model.name)
                    plain = replace(outcome, message=without_thinking(outcome.message))
                    return plain if is_fallback else outcome
                wait = throttle.failed(outcome, sent_at, tries[model.name])
            self._outages.failed(model.name, outcome, tries[model.name], wait)
            unreadable += outcome.unreadable
            if unreadable == _MAX_UNREADABLE_REPLIES:
                raise RequestError(f"{model.name} gave {outcome.reason} {unreadable} times.")
            if self._model_for(original) is model:
                await anyio.sleep(wait)

    def _model_for(self, request: Request) -> Model:
        """The requested model or, during its outage, its fallback if the prompt fits that."""
        model, fallback = self._models[request.model], self._fallbacks.get(request.model)
        if fallback is None:
            return model
        room = fallback.limits.context_window - fallback.limits.max_output_tokens
        is_down = self._outages.is_down(model.name, fallback.name)
        if is_down and self.estimate_tokens(request) <= room:
            self._outages.announce(model.name, fallback.name)
            return fallback
        return model

    async def _send(
        self, request: Request, model: Model, reservation: Reservation
    ) -> Reply | TransientFailure:
        arguments = litellm_format.arguments_for(request, model)
        try:
            response = await backend.complete(arguments)
        except Exception as error:
            outcome = classify(error, model, self._secrets)
        else:
            if usage := litellm_format.parse_usage(response):
                reservation.charge(model.prices.cost(usage), usage)
                self._estimator.record_count(request, usage.input_tokens)
            if response.choices:
                return litellm_format.parse_reply(response, request, model)
            outcome = TransientFailure("an empty response", billed=True, unreadable=True)
        # Outside the `except`, so that no error raised here chains litellm's, which may hold a key.
        if isinstance(outcome, Exception):
            reservation.refund()
            raise outcome
        if isinstance(outcome, TransientFailure) and not outcome.billed:
            reservation.refund()
        return outcome

    def _notify(self, text: str) -> None:
        self._ledger.record(Noticed(text=text))

    def _assign_call_ids(self, reply: Reply, request: Request) -> None:
        """Give calls unique ids, but keep a provider's own: Gemini's carry its signature."""
        self._call_ids.update(call.id for message in request.messages for call in calls_in(message))
        for call in reply.message.get("tool_calls", ()):
            if not call.get("id") or call["id"] in self._call_ids:
                call["id"] = f"call_{uuid.uuid4().hex}"
            self._call_ids.add(call["id"])


def _without_thinking(request: Request) -> Request:
    return replace(request, messages=[without_thinking(message) for message in request.messages])
