"""The one way to call a model: within the budget, and through whatever faults will pass."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import ClassVar

import anyio
import anyio.to_thread

from coase.config.settings import Endpoint, Settings, is_harness
from coase.journal.ledger import Ledger
from coase.models import backend, wire
from coase.models.budget import Budget, Reservation
from coase.models.catalog import Limits, Model, describe
from coase.models.choice import secrets_in
from coase.models.errors import RequestError
from coase.models.failures import BrokenCall, Final, Passing, StaleThinkingError, classify
from coase.models.messages import Reply, Request, calls_in, without_thinking
from coase.models.meter import Meter
from coase.models.throttle import Throttle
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


class Models:
    """One run's models. Keys and addresses come from `environ`: the daemon outlives shells."""

    _open: ClassVar[set["Models"]] = set()  # litellm's connections are shared by the process.

    def __init__(
        self,
        settings: Settings,
        environ: Mapping[str, str],
        budget: Budget,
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
        self._throttles: dict[str, Throttle] = {}
        self._preparing = anyio.Lock()
        self._meter = Meter()
        self._call_ids: set[str] = set()

    async def prepare(self, names: Iterable[str]) -> None:
        """Raise CoaseError for a model that cannot be used. Nothing is spent."""
        async with self._preparing:
            for name in names:
                if name not in self._models and not is_harness(name):
                    endpoint = self._endpoints.get(name) or Endpoint()
                    self._models[name] = await anyio.to_thread.run_sync(
                        describe, name, endpoint, self._environ, abandon_on_cancel=True
                    )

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
            plain = [without_thinking(message) for message in request.messages]
            reply = await self._persist(replace(request, messages=plain))
        self._name_calls(reply, request)
        return reply

    async def aclose(self) -> None:
        if self._open == {self}:
            with anyio.CancelScope(shield=True):
                await backend.close()
        self._open.discard(self)

    async def _persist(self, request: Request) -> Reply:
        model = self._models[request.model]
        throttle = self._throttle_for(model)
        tries = unreadable = 0
        while True:
            tries += 1
            async with throttle.slot(), self._budget.reserve(request, self._worst(request)) as held:
                sent_at = anyio.current_time()
                outcome = await self._try(request, model, held)
                if isinstance(outcome, Reply):
                    throttle.succeeded()
                    return outcome
                wait = throttle.failed(outcome, sent_at, tries)
            unreadable += outcome.unreadable
            if unreadable == _MOST_UNREADABLE_REPLIES:
                raise RequestError(f"{model.name} gave {outcome.reason} {unreadable} times.")
            await anyio.sleep(wait)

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

    def _worst(self, request: Request) -> float:
        model = self._models[request.model]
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
