"""Sourcewise beside stock DSPy and LlamaIndex, on llama.cpp's server with no call cache. Run it with `make bench`.

Usage: python scripts/peers.py DATA_FOLDER [spider|story]...
"""

import os
import re
import sys
import time
from collections.abc import Callable
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any, Literal

import dspy
import openai
import sqlalchemy
from llama_index.core import Document, Settings, SQLDatabase, SummaryIndex
from llama_index.core.embeddings import MockEmbedding
from llama_index.core.query_engine import NLSQLTableQueryEngine
from llama_index.llms.openai_like import OpenAILike

import sourcewise
from sourcewise.core.usage import Usage
from sourcewise.lm.embedded.runtime import stop_all
from sourcewise.lm.embedded.server import Server
from sourcewise.sources.documents.splitting import shown
from sourcewise.sources.sql.linearise import definition
from sourcewise.sources.sql.parsing import query_in

SPIDER_QUESTIONS = 30
REPLY_TOKENS = 256
LETTERS = "ABCD"


class ChooseLetter(dspy.Signature):
    story: str = dspy.InputField()
    question: str = dspy.InputField()
    options: str = dspy.InputField()
    letter: Literal["A", "B", "C", "D"] = dspy.OutputField()


class Peer(dspy.Module):
    """Another system, called as our programs are. `usage` is what the server said of its calls."""

    def __init__(self, answer: Callable[..., str]) -> None:
        super().__init__()
        self.answer = answer
        self.usage = Usage()

    def forward(self, **inputs: Any) -> dspy.Prediction:
        return dspy.Prediction(answer=self.answer(**inputs))

    def count(self, read: int, cached: int, written: int) -> None:
        self.usage += Usage(1, read, cached, written)


def stock_dspy(server: Server, folder: str) -> Peer:
    lm = dspy.LM(
        "openai/model",
        model_type="chat",
        api_base=f"{server.url}/v1",
        api_key=server.key,
        cache=False,
        temperature=0,
        max_tokens=REPLY_TOKENS,
    )

    def answer(source: Any, question: str, choices: list[str] | None = None) -> str:
        seen = len(lm.history)
        try:
            with dspy.context(lm=lm):
                if choices:
                    said = dspy.Predict(ChooseLetter)(
                        story=shown(source.whole()), question=question, options=lettered(choices)
                    )
                    return chosen(said.letter, choices)
                schema = "\n".join(definition(table, "sqlite") for table in source.tables)
                said = dspy.Predict("sqlite_schema, question -> sql")(sqlite_schema=schema, question=question)
                return query_in(said.sql)
        finally:
            for used in (call["response"].usage for call in lm.history[seen:]):
                peer.count(used.input_tokens, used.cache_read_tokens or 0, used.output_tokens)

    peer = Peer(answer)
    return peer


def llama_index(server: Server, folder: str) -> Peer:
    def counted(response: Any) -> None:
        response.read()
        if used := response.json().get("usage"):
            peer.count(used["prompt_tokens"], used["prompt_tokens_details"]["cached_tokens"], used["completion_tokens"])

    Settings.embed_model = MockEmbedding(embed_dim=1)  # neither engine embeds anything, but both ask for a model
    Settings.llm = OpenAILike(
        model="model",
        api_base=f"{server.url}/v1",
        api_key=server.key,
        is_chat_model=True,
        context_window=server.window,
        temperature=0,
        max_tokens=REPLY_TOKENS,
        timeout=3600,
        http_client=openai.DefaultHttpxClient(event_hooks={"response": [counted]}),
    )

    @cache
    def engine(source: Any) -> Any:
        if source.kind == "document":
            return SummaryIndex.from_documents([Document(text=shown(source.whole()))]).as_query_engine()
        file = f"{folder}/spider/database/{source.name.removesuffix('.sqlite')}/{source.name}"
        database = SQLDatabase(sqlalchemy.create_engine(f"sqlite:///file:{file}?mode=ro&uri=true"))
        return NLSQLTableQueryEngine(database, sql_only=True, synthesize_response=False)

    def answer(source: Any, question: str, choices: list[str] | None = None) -> str:
        if choices:
            return chosen(
                str(engine(source).query(f"{question}\n{lettered(choices)}\nAnswer with one letter.")), choices
            )
        return query_in(engine(source).query(question).metadata["sql_query"])

    peer = Peer(answer)
    return peer


def lettered(choices: list[str]) -> str:
    return "\n".join(f"{letter}. {choice}" for letter, choice in zip(LETTERS, choices, strict=True))


def chosen(reply: str, choices: list[str]) -> str:
    """Read kindly: the letter that is called the answer, the one option that is quoted, or the first letter."""
    quoted = [choice for choice in choices if choice.casefold().rstrip(".") in reply.casefold()]
    named = re.search(rf"(?i:answer|option)(?: is)?\W+([{LETTERS}])\b", reply)
    if len(quoted) == 1 and not named:
        return quoted[0]
    letter = named or re.search(r"\b([B-D]\b|A\b(?! (?!is\b)[a-z])|(?<!.)[a-d](?=\W*$))", reply)
    return choices[LETTERS.index(letter[1].upper())] if letter else reply


def measure(name: str, make: Callable[[Server, str], Any], folder: str, data: Any, limit: int | None) -> None:
    stop_all()  # so that no system finds a prompt that another had the server read
    model = sourcewise.connect(cache=False, engine="llama.cpp")  # the peers need a model that they can reach over HTTP
    module, started = make(model.engine.backend.runtime, folder), time.monotonic()
    run = sourcewise.evaluate(module, data, limit=limit, model=model, name=name, track=False)
    seconds, (low, high) = time.monotonic() - started, run.interval
    usage = module.usage if isinstance(module, Peer) else run.usage
    failures = [outcome.error for outcome in run.outcomes if outcome.error]
    if not usage.calls:
        sys.exit(f"{name} never reached the model. {failures[0]}")
    if failures:
        print(f"{name}, first failure: {failures[0]}", file=sys.stderr)
    own = "" if isinstance(module, Peer) else f"{1 - usage.seconds / seconds:.1%}"
    tokens = (usage.prompt_tokens, usage.prompt_tokens - usage.cached_tokens, usage.completion_tokens)
    cells = [f"{100 * run.score:.1f} ({100 * low:.1f}–{100 * high:.1f})", *(f"{each / run.n:,.0f}" for each in tokens)]
    print(f"| {name} | {' | '.join(cells)} | {seconds / run.n:.1f} | {run.errors} | {own} |", flush=True)


def main(folder: str, *tasks: str) -> None:
    work = {
        "spider": (f"spider:{folder}/spider", SPIDER_QUESTIONS),
        "story": (f"quality:{folder}/quality/breakaway.jsonl", None),
    }
    for task in tasks or work:
        data, limit = sourcewise.load_dataset(work[task][0]), work[task][1]
        systems: dict[str, Callable[[Server, str], Any]] = {"Sourcewise": lambda *_: sourcewise.load_program()}
        if "train" in data:
            systems["Sourcewise, compiled"] = lambda *_, data=data: sourcewise.compile("auto", data, track=False)
        print(f"\n| {task} | Accuracy (interval) | Tokens sent | Read | Written | Seconds | Errors | Our code |")
        print("|---" * 8 + "|")
        for name, make in {**systems, "DSPy `Predict`": stock_dspy, "LlamaIndex": llama_index}.items():
            measure(name, make, folder, data, limit)


if __name__ == "__main__":
    with TemporaryDirectory() as os.environ["SOURCEWISE_HOME"]:
        main(*sys.argv[1:])
