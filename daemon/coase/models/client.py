"""The one way to call a model: within the budget, and through whatever faults will pass."""

import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import ClassVar

import anyio
import anyio.to_thread

from coase.config.settings import Endpoint, Settings, is_harness
from coase.journal.ledger import Ledger
from coase.models import backend, wire
from coase.models.budget import BudgetGuard, Reservation
from coase.models.catalog import Limits, Model, resolve_model
from coase.models.choice import secrets_in
from coase.models.errors import RequestError
from coase.models.failures import BrokenCall, Final, Passing, StaleThinkingError, classify
from coase.models.messages import Reply, Request, calls_in, without_thinking
from coase.models.meter import Meter
from coase.models.outages import Outages
from coase.models.throttle import Throttle
from coase.records.errors import CoaseError
from coase.records.events import Noticed

# Each may be billed, and so many for one request are no accident.
_MOST_UNREADABLE_REPLIES = 8
# A harness looks after its own context. This only sizes what it is told.
_HARNESS_LIMITS = Limits(context_window=128_000, max_output_tokens=16_000)
_BROKEN_CALL = (
    "Your tool call could not be parsed, so nothing was run. Send it again, with arguments that "
    "are one valid JSON object. If it was long, split the work into smaller calls."
)


async def warm_up() -> None:
    """Load litellm off the event loop, so that the first run does not wait for it."""
    await anyio.to_thread.run_sync(backend.load, abandon_on_cancel=True)


class ModelClient:
    """One run's models. Keys and addresses come from `environ`: the daemon outlives shells."""

    _open: ClassVar[set["ModelClient"]] = set()  # litellm's connections are shared by the process.

    def __init__(
        self,
        settings: Settings,
        environ: Mapping[str, str],
        budget: BudgetGuard,
        ledger: Ledger,
        *,
        first_wait: float = 0.5,
    ) -> None:
        self._endpoints = settings.endpoints
        self._environ = environ
        self._secrets = secrets_in(settings, environ)
        self._budget = budget
        self._ledger = ledger
        self._first_wait = first_wait
        self._models: dict[str, Model] = {}
        self._fallbacks: dict[str, Model] = {}  # By the model that each stands in for.
        self._throttles: dict[str, Throttle] = {}
        self._outages = Outages(self._tell, first_wait)
        self._preparing = anyio.Lock()
        self._meter = Meter()
        self._call_ids: set[str] = set()

    async def prepare(self, names: Iterable[str]) -> None:
        """Raise CoaseError for a model that cannot be used. Nothing is spent."""
        async with self._preparing:
            for name in names:
                if name not in self._models and not is_harness(name):
                    await self._describe_with_fallback(name)

    def limits(self, model: str) -> Limits:
        """Of a model that has been prepared."""
        return _HARNESS_LIMITS if is_harness(model) else self._models[model].limits

    def estimate_tokens(self, request: Request) -> int:
        """The likely size of the prompt."""
        return self._meter.measure(request).likely

    async def complete(self, request: Request) -> Reply:
        """The model's reply, or one of the errors in `errors`."""
        if request.model not in self._models:
            await self.prepare([request.model])
        self._open.add(self)
        try:
            reply = await self._persist(request)
        except StaleThinkingError:
            reply = await self._persist(_plain(request))
        self._name_calls(reply, request)
        return reply

    async def aclose(self) -> None:
        if self._open == {self}:
            with anyio.CancelScope(shield=True):
                await backend.close()
        self._open.discard(self)

    async def _describe_with_fallback(self, name: str) -> None:
        if fallback := self._endpoint(name).fallback:
            if is_harness(fallback):
                raise CoaseError(f'`fallback` under [endpoints."{name}"] cannot be a harness.')
            self._fallbacks[name] = await self._describe(fallback)
        self._models[name] = await self._describe(name)

    async def _describe(self, name: str) -> Model:
        return await anyio.to_thread.run_sync(
            resolve_model, name, self._endpoint(name), self._environ, abandon_on_cancel=True
        )

    def _endpoint(self, name: str) -> Endpoint:
        return self._endpoints.get(name) or Endpoint()

    async def _persist(self, asked: Request) -> Reply:
        tries: Counter[str] = Counter()
        unreadable = 0
        while True:
            model = self._model_for(asked)
            stands_in = model.name != asked.model  # Thinking is signed for one model.
            request = replace(_plain(asked), model=model.name) if stands_in else asked
            throttle, worst = self._throttle_for(model), self._worst(request, model)
            tries[model.name] += 1
            async with throttle.slot(), self._budget.reserve(request, worst) as held:
                sent_at = anyio.current_time()
                outcome = await self._try(request, model, held)
                if isinstance(outcome, Reply):
                    throttle.succeeded(anyio.current_time() - sent_at)
                    self._outages.succeeded(model.name)
                    plain = replace(outcome, message=without_thinking(outcome.message))
                    return plain if stands_in else outcome
                wait = throttle.failed(outcome, sent_at, tries[model.name])
            self._outages.failed(model.name, outcome, tries[model.name], wait)
            unreadable += outcome.unreadable
            if unreadable == _MOST_UNREADABLE_REPLIES:
                raise RequestError(f"{model.name} gave {outcome.reason} {unreadable} times.")
            if self._model_for(asked) is model:
                await anyio.sleep(wait)

    def _model_for(self, request: Request) -> Model:
        """The one that was asked for; or, in an outage, a fallback that has room for the prompt."""
        model, fallback = self._models[request.model], self._fallbacks.get(request.model)
        if fallback is None:
            return model
        room = fallback.limits.context_window - fallback.limits.max_output_tokens
        if (
            self._outages.is_out(model.name, fallback.name)
            and self.estimate_tokens(request) <= room
        ):
            self._outages.announce(model.name, fallback.name)
            return fallback
        return model

    async def _try(self, request: Request, model: Model, held: Reservation) -> Reply | Passing:
        arguments = wire.arguments_for(request, model)
        try:
            response = await backend.complete(arguments)
        except Exception as error:
            failure = classify(error, model, self._secrets)
        else:
            if usage := wire.usage_in(response):
                held.charge(model.prices.cost(usage), usage)
                self._meter.learn(request, usage.input_tokens)
            if response.choices:
                return wire.reply_in(response, request, model)
            failure = Passing("an empty response", billed=True, unreadable=True)
        # Out of the `except`, so that nothing raised here carries litellm's error and its key.
        match failure:
            case BrokenCall():
                return Reply({"role": "assistant", "content": ""}, problem=_BROKEN_CALL)
            case Final(final):
                held.refund()
                raise final
            case Passing():
                if not failure.billed:
                    held.refund()
                return failure

    def _worst(self, request: Request, model: Model) -> float:
        prompt = self._meter.measure(request).at_most
        return model.prices.worst_case(prompt, model.limits.max_output_tokens)

    def _throttle_for(self, model: Model) -> Throttle:
        host = model.access.host
        if host not in self._throttles:
            self._throttles[host] = Throttle(host, self._tell, self._first_wait)
        return self._throttles[host]

    def _tell(self, text: str) -> None:
        self._ledger.record(Noticed(text=text))

    def _name_calls(self, reply: Reply, request: Request) -> None:
        """Give calls unique ids, but keep a provider's own: Gemini's carry its signature."""
        self._call_ids.update(call.id for message in request.messages for call in calls_in(message))
        for call in reply.message.get("tool_calls", ()):
            if not call.get("id") or call["id"] in self._call_ids:
                call["id"] = f"call_{uuid.uuid4().hex}"
            self._call_ids.add(call["id"])


def _plain(request: Request) -> Request:
    return replace(request, messages=[without_thinking(message) for message in request.messages])
