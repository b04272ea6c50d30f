"""A loopback server for providers' own APIs. Its error bodies are worded as those providers word them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def anthropic_error(status, kind, message):
    return status, {"type": "error", "error": {"type": kind, "message": message}}


def openai_error(message, code=None, status=400):
    return status, {"error": {"message": message, "type": "invalid_request_error", "code": code}}


def gemini_error(status, kind, message, *details):
    return status, {"error": {"code": status, "status": kind, "message": message, "details": details}}


def openrouter_error(code, message, status=None, **metadata):
    """With a `status` of 200, the error is inside a success, as when the provider fails after the headers."""
    return status or code, {"error": {"code": code, "message": message, "metadata": metadata}}


def success(path, text):
    """`text` as the API at this path would send it."""
    if path.endswith("/messages"):
        usage = {
            "input_tokens": 5000,
            "output_tokens": 2,
            "cache_read_input_tokens": 0,
            "cache_creation_input_tokens": 0,
        }
        return {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": usage,
        }
    if path.endswith(":generateContent"):
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}]}
    if path.endswith("/responses"):
        return responded({"type": "output_text", "text": text})
    if path.endswith("/api/chat"):
        return {"message": {"role": "assistant", "content": text}, "done_reason": "stop"}
    return {"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}]}


def responded(part):
    return {"id": "r", "status": "completed", "output": [{"type": "message", "role": "assistant", "content": [part]}]}


class Provider(ThreadingHTTPServer):
    """`script(body)` gives a reply's text, or a status and a body. `pages` holds what other routes say."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies = []
        self.pages = {}
        self.paths = []
        self.script = lambda body: "directed_by"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        page = self.server.pages.get(self.path.partition("?")[0])
        self._send(*((404, {}) if page is None else (200, page)))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            self.do_GET()
            return
        self.server.paths.append(self.path)
        self.server.bodies.append(body)
        reply = self.server.script(body)
        self._send(*((200, success(self.path, reply)) if isinstance(reply, str) else reply))

    def _send(self, status, body):
        payload = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def provider(monkeypatch):
    with Provider() as server:
        for name in ("ANTHROPIC", "GEMINI", "OPENAI", "OLLAMA_CHAT", "OPENROUTER", "HOSTED_VLLM"):
            monkeypatch.setenv(f"{name}_API_BASE", f"{server.url}/v1")
            monkeypatch.setenv(f"{name}_API_KEY", "not-a-real-key")
        yield server
        server.shutdown()


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("sourcewise.lm.calls.engine.FIRST_PAUSE_SECONDS", 0.5)
    monkeypatch.setattr("sourcewise.lm.calls.engine.time.sleep", taken.append)
    return taken
