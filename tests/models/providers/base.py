"""What all stand-ins share: a script of replies, refusals and signatures."""

import hashlib
import json
import re

from tests.support.model_server import Answer, LoopbackServer, Response

KEY = "made-up-key-0123456789abcdef"
SIGNATURE = "c2lnbmVk"
"""Every signature starts with this."""
PROMPT_TOKENS, OUTPUT_TOKENS = 1000, 50


class RefusedError(Exception):
    """The real provider would refuse the request, with this status and reason."""


def require(condition, reason, status=400):
    if not condition:
        raise RefusedError(status, reason)


def require_path(received, pattern):
    require(re.fullmatch(pattern, received.path), "Not Found", 404)


def sign(*signed):
    """A signature that is valid base64, and changes with anything that it signs."""
    return SIGNATURE + hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).hexdigest()[:24]


class Provider(LoopbackServer):
    """Gives its `script` in order, then plain text.

    A step is an Answer, a whole Response, or a function that returns one.
    """

    model: str
    prompt_tokens = PROMPT_TOKENS
    cached_tokens = 0

    def __init__(self, *script):
        super().__init__()
        self.script = list(script)
        self.received = []
        self.refusals = []

    @property
    def bodies(self):
        return [received.body for received in self.received]

    def respond(self, received):
        self.received.append(received)
        try:
            self.check(received)
        except RefusedError as refusal:
            status, reason = refusal.args
            self.refusals.append(reason)
            return Response(self.error(status, reason), status)
        step = self.next_step(received)
        if isinstance(step, Response):
            return step
        if step.status != 200:
            return Response(self.error(step.status, step.text or "no"), step.status, step.headers)
        return Response(self.reply(step, received), fault=step.fault)

    def next_step(self, received):
        step = self.script.pop(0) if self.script else Answer(text="Done.")
        return step() if callable(step) else step

    def error(self, status, message):
        return {"error": {"message": message, "type": "error", "code": None}}


def output_tokens(answer):
    return answer.output_tokens or OUTPUT_TOKENS


def is_truncated(answer):
    return answer.finish_reason == "length"


def as_text(call):
    arguments = call.get("arguments", {})
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def with_usage(body, answer, key, usage):
    return body if answer.fault == "no_usage" else {**body, key: usage}
