"""A loopback server that speaks OpenAI's chat completions, with scripted replies. Its scores are never accuracy.

With `takes_grammars` it is llama.cpp's server instead, as the `small_model` fixture uses it.
"""

import importlib
import json
import pkgutil
import re
import threading
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dspy
import gbnf
import pytest

import sourcewise
from sourcewise import signatures
from sourcewise.local.client import RemoteModel
from sourcewise.local.protocol import Loaded

SIGNATURE_MODULES = pkgutil.iter_modules(signatures.__path__, f"{signatures.__name__}.")
INSTRUCTIONS = {
    name: found.instructions
    for module in [importlib.import_module(each.name) for each in SIGNATURE_MODULES]
    for name, found in vars(module).items()
    if isinstance(found, type) and issubclass(found, dspy.Signature)
}


@dataclass
class Reply:
    """A reply sent exactly as written, whatever the request's schema."""

    text: str = ""
    status: int = 200
    finish_reason: str = "stop"
    delay: float = 0
    is_raw: bool = False
    prompt_tokens: int | None = None
    total_tokens: int | None = None
    headers: dict = field(default_factory=dict)
    logprobs: list | None = None


@dataclass
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def texts(self):
        return [message["content"] for message in self.body["messages"]]

    @property
    def system(self):
        return self.texts[0]

    @property
    def question(self):
        return self.texts[-1]

    @property
    def demos(self):
        return list(zip(self.texts[1:-1:2], self.texts[2:-1:2], strict=True))

    @property
    def stage(self):
        """The name of the signature that asks, so that no script depends on a prompt's wording."""
        for name, instructions in INSTRUCTIONS.items():
            if instructions in self.system:
                return name
        return None

    @property
    def grammar(self):
        return self.body.get("grammar")

    def allows(self, reply):
        """Whether a model that is held to this call's grammar could write the reply."""
        return not self.grammar or gbnf.allows(self.grammar, reply)

    @property
    def field(self):
        """The name of the constrained output, if there is one."""
        return next(iter(self._properties), None)

    @property
    def schema(self):
        return self._properties.get(self.field, {})

    @property
    def options(self):
        return self.schema.get("items", self.schema).get("enum", [])

    @property
    def _properties(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema", {}).get("properties", {})


def field_of(call, name):
    """The first line of an input, by its label."""
    return re.search(rf"^{name}: (.*)", call.question, re.MULTILINE)[1]


def first_option(call):
    if call.schema.get("type") == "boolean":
        return True
    if call.schema.get("type") == "array":
        return call.options[:1]
    if call.options:
        return call.options[0]
    if call.stage == "NameRecord":
        return call.question.rpartition(": ")[2].partition(",")[0]
    return {"WriteOperations": "list", "NameOtherSide": "none", "ClassifyRecord": "deal"}.get(call.stage, "unknown")


def copy_nearest_demo(call):
    return Reply(call.demos[-1][1]) if call.demos else first_option(call)


def by_field(**replies):
    """A script with a reply, or a function for one, for each output field; `text` is for unconstrained calls."""

    def script(call):
        reply = replies.get(call.field or "text", first_option)
        return reply(call) if callable(reply) else reply

    return script


def by_stage(**replies):
    """A script with a reply, or a function for one, for each stage. A dict gives several outputs."""

    def script(call):
        reply = replies.get(call.stage, first_option)
        return reply(call) if callable(reply) else reply

    return script


def in_turn(*replies):
    """A script that gives these replies in order, and then repeats the last."""
    waiting = list(replies)
    return lambda call: waiting.pop(0) if len(waiting) > 1 else waiting[0]


class ScriptedServer(ThreadingHTTPServer):
    """`script(call)` returns a `Reply`, or the value of the output field."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = first_option
        self.calls = []
        self.embedded = []
        self.extra = {}
        self.authorizations = []
        self.weights = None  # with a name for them, the server says which weights it runs
        self.takes_grammars = False
        self.ungrammatical = []  # the stage, the reply and the fault, where a grammar did not allow a reply
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.flags = ["--model", "scripted", "--base-url", self.url]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def small_model(server, tmp_path, monkeypatch):
    """An embedded model of the default's size, for which the scripted server stands in for llama.cpp's.

    The test fails if a reply is scripted that the grammar of its request does not allow.
    """
    weights = tmp_path / "scripted-2b.gguf"
    weights.write_bytes(b"GGUF")
    loaded = Loaded(window=16_384, url=server.url, key="the-key")
    monkeypatch.setattr(RemoteModel, "loaded", lambda model: nullcontext(loaded))
    monkeypatch.setattr(RemoteModel, "count_tokens", lambda model, text: len(text) // 4)
    server.takes_grammars = True
    yield sourcewise.connect(f"local/{weights}", engine="llama.cpp", cache=False)
    assert not server.ungrammatical


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server.weights and self.path == "/v1/models":
            self._send(Reply(), {"data": [{"id": "scripted", "root": self.server.weights}]})
        else:
            self._send(Reply(status=404), {})

    def do_POST(self):
        call = Call(self.path, dict(self.headers), json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if self.path.endswith("/embeddings"):
            self.server.embedded += call.body["input"]
            self._send(Reply(), {"data": [_embedding(*each) for each in enumerate(call.body["input"])]})
            return
        self.server.calls.append(call)
        reply = self.server.script(call)
        reply = self._held_to_the_grammar(call, reply) if self.server.takes_grammars else _as_json(call, reply)
        if reply.delay:
            time.sleep(reply.delay)
        if call.body.get("stream") and reply.status == 200 and not reply.is_raw:
            reply = Reply(_events(call, reply), is_raw=True, headers={"Content-Type": "text/event-stream"})
        body = _completion(call, reply) if reply.status == 200 else {"error": {"message": reply.text}}
        self._send(reply, {**body, **self.server.extra})

    def _held_to_the_grammar(self, call, reply):
        if not isinstance(reply, Reply):
            reply = Reply(_bare(reply))
        if reply.status != 200 or reply.finish_reason != "stop":
            return reply
        try:
            if call.allows(reply.text):
                return reply
            fault = "the grammar does not allow the reply"
        except ValueError as error:
            fault = str(error)
        self.server.ungrammatical.append((call.stage, reply.text, fault))
        return Reply(fault, status=400)

    def _send(self, reply, body):
        self.server.authorizations.append(self.headers["Authorization"])
        payload = (reply.text if reply.is_raw else json.dumps(body)).encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(payload),
                **reply.headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *arguments):
        pass


def _as_json(call, value):
    """The reply that gives a script's value, under the call's schema if it has one."""
    if isinstance(value, Reply):
        return value
    if isinstance(value, dict):
        return Reply(json.dumps(value))
    return Reply(json.dumps({call.field: value}) if call.field else value)


def _bare(value):
    """A script's value as a model writes it under a grammar: a list a line each, and several outputs with labels."""
    if isinstance(value, dict):
        return "\n".join(f"{name.replace('_', ' ').capitalize()}: {_bare(item)}" for name, item in value.items())
    if isinstance(value, list):
        return "\n".join(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value


def _embedding(index, text):
    return {"index": index, "embedding": [1.0, *(float(text.count(letter)) * 9 for letter in "zq")]}


def _events(call, reply):
    whole = _completion(call, reply)
    deltas = [{"delta": {"content": reply.text[at : at + 5]}} for at in range(0, len(reply.text), 5)]
    choices = [*deltas, {"delta": {}, "finish_reason": reply.finish_reason}]
    chunks = [{**whole, "object": "chat.completion.chunk", "choices": [{"index": 0, **each}]} for each in choices]
    return "".join(f"data: {each}\n\n" for each in [*map(json.dumps, chunks), "[DONE]"])


def _completion(call, reply):
    read = reply.prompt_tokens or sum(map(len, call.texts)) // 4
    choice = {"index": 0, "finish_reason": reply.finish_reason, "message": {"role": "assistant", "content": reply.text}}
    if reply.logprobs is not None:
        choice["logprobs"] = {"content": reply.logprobs}
    usage = {"prompt_tokens": read, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 3}}
    if reply.total_tokens:
        usage["total_tokens"] = reply.total_tokens
    return {
        "id": "scripted",
        "object": "chat.completion",
        "model": call.body["model"],
        "choices": [choice],
        "usage": usage,
    }
