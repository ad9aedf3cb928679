"""A model endpoint on loopback that answers from a recording."""

import json
import re
import threading
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from typing import Any

FORMAT = 1

Json = dict[str, Any]


class Recording:
    """Conversations by model and task, each a list of replies. A task may have several in turn.

    A reply with `when` is given only once the agent has been told those words.
    """

    def __init__(self, name: str) -> None:
        document = tomllib.loads(resources.files(__package__).joinpath(name).read_text("utf-8"))
        assert document["format"] == FORMAT
        self.verify: str | None = document.get("verify")
        self.models: set[str] = {each["model"] for each in document["conversation"]}
        self._waiting: list[Json] = document["conversation"]
        self._begun: dict[str, list[Json]] = {}  # By how the request opens.
        self._lock = threading.Lock()

    def reply(self, request: Json) -> Json | None:
        messages = request["messages"]
        with self._lock:
            opening = json.dumps([request["model"], messages[:2]])
            if opening not in self._begun:
                self._begun[opening] = self._take(request["model"], messages[1]["content"])
        replies = self._begun[opening]
        return _reply_after(messages, replies) if replies else None

    def _take(self, model: str, opening: str) -> list[Json]:
        task = re.findall(r"^Task: (\S+)", opening, re.MULTILINE)
        for each in self._waiting:
            if each["model"] == model and each.get("task") in (None, *task):
                self._waiting.remove(each)
                return list(each["reply"])
        return []


def _reply_after(messages: list[Json], replies: list[Json]) -> Json:
    """If there is no next reply yet, the last was held up, say by a message, and is said again."""
    place = 0
    turns = [number for number, each in enumerate(messages) if each["role"] == "assistant"]
    for end in [*turns, len(messages)][1:]:
        told = json.dumps(messages[:end])
        if place + 1 < len(replies) and replies[place + 1].get("when", "") in told:
            place += 1
    return replies[place]


@contextmanager
def serving(recording: Recording) -> Iterator[str]:
    """Gives the endpoint's `api_base`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = recording.reply(request)
            missing = {"error": {"message": "The recording has no such conversation."}}
            body = json.dumps(_completion(request, reply) if reply else missing).encode()
            self.send_response(200 if reply else 400)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """The terminal belongs to the run."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _completion(request: Json, reply: Json) -> Json:
    turn = len(request["messages"])
    calls = [
        {"id": f"call_{turn}_{number}", "type": "function", "function": _function(call)}
        for number, call in enumerate(reply.get("call", ()))
    ]
    message = {"role": "assistant", "content": reply.get("text"), "tool_calls": calls or None}
    sent, written = (len(json.dumps(each)) // 4 for each in (request, message))
    usage = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return {
        "id": f"replay-{turn}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [choice],
        "usage": usage,
    }


def _function(call: Json) -> Json:
    arguments = {key: value for key, value in call.items() if key != "tool"}
    return {"name": call["tool"], "arguments": json.dumps(arguments)}
