"""A scripted model behind OpenAI's chat endpoint, on loopback."""

import contextlib
import json
import socket
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Literal

CHARACTERS_PER_TOKEN = 4


@dataclass
class Answer:
    """A scripted reply from the model, or a scripted failure of the provider."""

    calls: list[dict[str, Any]] = field(default_factory=list)
    """Each has a `name`, and may have an `id` and `arguments`: a dict, or text sent as it is."""
    text: str | None = None
    status: int = 200
    """Anything else makes an error reply, with `text` as its message."""
    output_tokens: int | None = None
    finish_reason: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    fault: Literal["hang_up", "half_a_body", "no_choices", "no_usage"] | None = None


@dataclass(frozen=True)
class Received:
    path: str
    headers: dict[str, str]
    body: dict[str, Any]


@dataclass
class Response:
    body: Any
    """Sent as JSON, unless it is bytes."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    fault: str | None = None


class LoopbackServer:
    """Serves `respond` on a thread for each connection, so a script may block."""

    def __init__(self):
        self._http = _Http(self.respond)
        self.origin = f"http://127.0.0.1:{self._http.server_port}"

    def respond(self, received: Received) -> Response:
        raise NotImplementedError

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind, error, traceback):
        self._http.close()
        if self._http.script_errors:  # Raised even over another error, which it usually explains.
            raise self._http.script_errors[0]


class ModelServer(LoopbackServer):
    """Answers each request with `answer(request)`, and counts the tokens that it would bill."""

    def __init__(self, answer: Callable[[dict[str, Any]], Answer]):
        super().__init__()
        self.url = f"{self.origin}/v1"
        self.answer = answer
        self.requests: list[dict[str, Any]] = []
        self.input_tokens = 0
        self.output_tokens = 0
        self._billing = threading.Lock()

    def spent(self, input_price: float, output_price: float) -> float:
        """The bill in USD, at these prices per million tokens."""
        return (self.input_tokens * input_price + self.output_tokens * output_price) / 1e6

    def respond(self, received: Received) -> Response:
        if received.path != "/v1/chat/completions":
            return Response(_error(f"no such path: {received.path}"), 404)
        request = received.body
        self.requests.append(request)
        answer = self.answer(request)
        if answer.status != 200:
            message = answer.text or f"status {answer.status}"
            return Response(_error(message), answer.status, answer.headers)
        completion = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [] if answer.fault == "no_choices" else [_choice(answer)],
            "usage": self._bill(request, answer),
        }
        if answer.fault == "no_usage":
            del completion["usage"]
        return Response(completion, 200, answer.headers, answer.fault)

    def _bill(self, request, answer):
        sent = _tokens([request["messages"], request.get("tools")])
        wanted = answer.output_tokens or _tokens([answer.text, answer.calls])
        limit = request.get("max_completion_tokens") or request.get("max_tokens") or wanted
        written = min(wanted, limit)
        with self._billing:
            self.input_tokens += sent
            self.output_tokens += written
        return {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}


def _tokens(value):
    return max(1, len(json.dumps(value, ensure_ascii=False)) // CHARACTERS_PER_TOKEN)


def _error(message):
    return {"error": {"message": message, "type": "error"}}


def _choice(answer):
    message = {"role": "assistant", "content": answer.text}
    if answer.calls:
        message["tool_calls"] = [_tool_call(**call) for call in answer.calls]
    reason = answer.finish_reason or ("tool_calls" if answer.calls else "stop")
    return {"index": 0, "message": message, "finish_reason": reason}


def _tool_call(name, arguments="{}", id=None):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {
        "id": f"call_{uuid.uuid4().hex[:16]}" if id is None else id,
        "type": "function",
        "function": {"name": name, "arguments": text},
    }


class _Http(ThreadingHTTPServer):
    request_queue_size = 4096

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.script_errors = []
        self.connections = set()

    def close(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(ConnectionError):  # Tests cancel and kill their clients.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            response = self.server.respond(Received(self.path, headers, json.loads(raw or "{}")))
        except Exception as error:
            self.server.script_errors.append(error)
            response = Response(_error(f"the script failed: {error!r}"), 400)
        self._send(response)

    def do_GET(self):
        self.do_POST()

    def _send(self, response):
        if response.fault == "hang_up":
            raise ConnectionResetError
        body = response.body
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(response.status)
        headers = {"Content-Type": "application/json", "Content-Length": str(len(data))}
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if response.fault == "half_a_body":
            self.wfile.write(data[: len(data) // 2])
            raise ConnectionResetError
        self.wfile.write(data)

    def log_message(self, format, *args):
        """Requests are kept on the server, so none is printed."""
