"""A loopback server that takes no time, and replies as a right model would to the work in `workloads.py`."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from workloads import DIRECTOR, FACT, FIELDS, QUERY

CHARACTERS_IN_A_TOKEN = 4
RIGHT_OPTIONS = ("directed_by", "sales", "each")
BLANK = "which year"


def reply_to(request: dict[str, Any]) -> str:
    """Return the reply to a chat request: JSON if it has a schema, and otherwise text."""
    system = request["messages"][0]["content"]
    asked = request["messages"][-1]["content"]
    if "response_format" in request:
        properties = request["response_format"]["json_schema"]["schema"]["properties"]
        return json.dumps({name: output(schema, asked) for name, schema in properties.items()})
    return free_text(system, asked)


def free_text(system: str, asked: str) -> str:
    """Return a query, a row, a wording or an answer, as the prompt's inputs call for."""
    if "CREATE TABLE documents" in system:
        return "SELECT max(fee) FROM documents"
    if "name:type=" in system:
        return "\n".join(FIELDS)
    if "CREATE TABLE" in system:
        return QUERY
    supplier = first_match(r"(Supplier\d+)", system)
    if supplier:
        return json.dumps({"supplier": supplier, "fee": 1200, "start": "2025-03-01"})
    if line_after("Draft", asked):
        return line_after("Draft", asked)
    if line_after("Sentence", asked):
        return line_after("Sentence", asked).replace(line_after("Answer", asked), BLANK)
    if BLANK in asked:
        opening = asked.removeprefix("Question: ").partition(BLANK)[0]
        return first_match(rf"{re.escape(opening)}(\w+)", system)
    if line_after("Relation", asked):
        role = line_after("Relation", asked).replace("_", " ")
        return f"Subjects: films\nRole: {role}\nRoles: {role}s\nLinked: linked to"
    return DIRECTOR if FACT in system else "It is not said."


def output(schema: dict[str, Any], asked: str) -> Any:
    """Return the value of one output of a JSON reply."""
    options = schema.get("items", schema).get("enum")
    if options:
        chosen = choice(options, asked)
        return [chosen] if "items" in schema else chosen
    if schema.get("type") == "boolean":
        return True
    return ""


def choice(options: list[str], asked: str) -> str:
    """Return the letter of the option that repeats the question; or else a right option, or the first."""
    letter = first_match(rf"^\W?([A-Z])\W+{re.escape(line_after('Question', asked))}$", asked)
    return next((option for option in options if option in (letter, *RIGHT_OPTIONS)), options[0])


def line_after(label: str, text: str) -> str:
    """Return the first line of an input, by its label."""
    return first_match(rf"^{label}: (.*)", text)


def first_match(pattern: str, text: str) -> str:
    """Return the pattern's group, or nothing if it does not match."""
    found = re.search(pattern, text, re.MULTILINE)
    return found[1] if found else ""


class Handler(BaseHTTPRequestHandler):
    """Speaks OpenAI's chat completions, and has no other route."""

    def do_GET(self) -> None:
        self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("/chat/completions"):
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        message = {"role": "assistant", "content": reply_to(json.loads(body))}
        only_choice = {"index": 0, "finish_reason": "stop", "message": message}
        usage = {"prompt_tokens": len(body) // CHARACTERS_IN_A_TOKEN, "completion_tokens": 10}
        reply = json.dumps({"id": "instant", "model": "instant", "choices": [only_choice], "usage": usage}).encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *arguments: object) -> None:
        pass


@contextmanager
def instant_model() -> Iterator[str]:
    """Run the server until the block ends, and yield its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
