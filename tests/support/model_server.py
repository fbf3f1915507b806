"""A scriptable model on loopback that speaks the Anthropic (also as Vertex and Bedrock), OpenAI and Ollama protocols.

with ModelServer() as server:
    server.script({"lessons": []}, Refusal(429), Text("{cut", cut_off=True))   # in order; then `server.default`
    server.default = lambda request: {"lessons": []}                           # any answer may be a function
    config = server.config()                                                   # or server.config("litellm")
    save_settings(home, "model", server.settings())                            # for a daemon
    server.requests[0].user
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from observer.store.config import Config, ModelConfig


@dataclass
class Text:
    text: str
    cut_off: bool = False
    usage: dict = field(default_factory=dict)  # overrides, by OpenAI's names


@dataclass
class Refusal:
    status: int
    message: str = "refused"
    retry_after: int | None = None


class Hang:
    """Never answers."""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def system(self):
        return _text(self.body.get("system", "")) or self._said("system", "developer")

    @property
    def user(self):
        return self._said("user")

    @property
    def schema(self):
        body = self.body
        holder = body.get("output_config", {}).get("format") or body.get("output_format")
        return body.get("format") or (holder or body.get("response_format", {}).get("json_schema", {})).get("schema")

    @property
    def tokens(self):
        return len(self.system + self.user + json.dumps(self.schema, separators=(",", ":"))) // 4

    def _said(self, *roles):
        return "\n".join(_text(m["content"]) for m in self.body.get("messages", ()) if m["role"] in roles)


class ModelServer:
    def __init__(self, default=None, port=0):
        self.default = {"lessons": []} if default is None else default
        self.requests = []
        self.closing = threading.Event()
        self._script = []
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.model = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *answers):
        self._script += answers

    def settings(self, provider="anthropic", **more):
        """[model] settings. Neither provider needs a key for a model on loopback."""
        if provider == "litellm":
            return {"provider": provider, "name": "openai/local", "base_url": f"{self.url}/v1", **more}
        return {"provider": provider, "base_url": self.url, **more}

    def config(self, provider="anthropic", **more):
        return Config(model=ModelConfig(**self.settings(provider, **more)))

    def answer(self, request):
        self.requests.append(request)
        answer = self._script.pop(0) if self._script else self.default
        answer = answer(request) if callable(answer) else answer
        return Text(json.dumps(answer)) if isinstance(answer, dict) else answer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        answer = self.server.model.answer(request)
        if isinstance(answer, Hang):
            self.server.model.closing.wait()
        elif isinstance(answer, Refusal):
            error = {"type": "error", "error": {"type": "api_error", "message": answer.message}}
            self._send(json.dumps(error), answer.status, retry_after=answer.retry_after)
        elif "chat/completions" in self.path:
            self._send(json.dumps(_completion(request, answer)))
        elif self.path == "/api/chat":
            self._send(json.dumps(_ollama_chat(_completion(request, answer))))
        elif body.get("stream"):
            self._send("".join(_stream(_message(request, answer))), kind="text/event-stream")
        else:
            self._send(json.dumps(_message(request, answer)))

    def _send(self, text, status=200, kind="application/json", retry_after=None):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        if retry_after is not None:
            self.send_header("Retry-After", str(retry_after))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _text(content):
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


def _completion(request, answer):
    message = {"role": "assistant", "content": answer.text}
    used = {"prompt_tokens": request.tokens, "completion_tokens": len(answer.text) // 4} | answer.usage
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": request.body.get("model", "deployed"),
        "choices": [{"index": 0, "message": message, "finish_reason": "length" if answer.cut_off else "stop"}],
        "usage": used | {"total_tokens": used["prompt_tokens"] + used["completion_tokens"]},
    }


def _ollama_chat(completion):
    (choice,), used = completion["choices"], completion["usage"]
    counts = {"prompt_eval_count": used["prompt_tokens"], "eval_count": used["completion_tokens"]}
    return {"message": choice["message"], "done": True, "done_reason": choice["finish_reason"], **counts}


def _message(request, answer):
    block, stop = {"type": "text", "text": answer.text}, "max_tokens" if answer.cut_off else "end_turn"
    if request.body.get("tools") and answer.text.startswith("{"):  # how the `claude` command takes JSON
        block = {"type": "tool_use", "id": "toolu_1", "name": "StructuredOutput", "input": json.loads(answer.text)}
        stop = "tool_use"
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request.body.get("model", "claude"),
        "content": [block],
        "stop_reason": stop,
        "usage": {"input_tokens": request.tokens, "output_tokens": len(answer.text) // 4},
    }


def _stream(message):
    (block,) = message["content"]
    if block["type"] == "text":
        start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        start, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    for event in (
        {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": start},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]},
        {"type": "message_stop"},
    ):
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
