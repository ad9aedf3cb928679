"""Ollama's own API, after the types in its `ollama` package."""

from tests.models.providers.base import Provider, is_truncated, output_tokens, require, require_path
from tests.support.model_server import Response


class Ollama(Provider):
    model = "ollama_chat/coder:7b"

    def __init__(self, *script):
        super().__init__(*script)
        self.installed = {"coder:7b": {"capabilities": ["completion", "tools"], "window": 131_072}}
        self.shown = 0

    @property
    def environ(self):
        return {"OLLAMA_HOST": self.origin.removeprefix("http://")}

    def respond(self, received):
        if received.path == "/api/tags":
            models = [
                {"name": name, "model": name, "size": 1, **facts.get("listed", {})}
                for name, facts in self.installed.items()
            ]
            return Response({"models": models})
        name = received.body.get("model") or received.body.get("name")
        if name not in self.installed:
            return Response({"error": f"model '{name}' not found"}, 404)
        if received.path == "/api/show":
            self.shown += 1
            facts = self.installed[name]
            about = {"general.architecture": "llama", "llama.context_length": facts["window"]}
            return Response({"capabilities": facts["capabilities"], "model_info": about})
        return super().respond(received)

    def check(self, received):
        body = received.body
        require_path(received, "/api/chat")
        capabilities = self.installed[body["model"]]["capabilities"]
        for parameter, needed in (("tools", "tools"), ("think", "thinking")):
            allowed = needed in capabilities or not body.get(parameter)
            require(allowed, f"{body['model']} does not support {needed}")
        for message in body["messages"]:
            for call in message.get("tool_calls") or []:
                require(isinstance(call["function"]["arguments"], dict), "cannot unmarshal")

    def error(self, status, message):
        return {"error": message}

    def reply(self, answer, received):
        message = {"role": "assistant", "content": answer.text or ""}
        if received.body.get("think"):
            message["thinking"] = "Let me see."
        if answer.calls:
            message["tool_calls"] = [
                {"function": {"name": call["name"], "arguments": call.get("arguments", {})}}
                for call in answer.calls
            ]
        body = {"model": received.body["model"], "message": message, "done": True}
        body["done_reason"] = "length" if is_truncated(answer) else "stop"
        written = (
            received.body["options"]["num_predict"]
            if is_truncated(answer)
            else output_tokens(answer)
        )
        return {**body, "prompt_eval_count": self.prompt_tokens, "eval_count": written}
