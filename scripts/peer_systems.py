"""Stock DSPy and LlamaIndex, as modules that `sourcewise.evaluate` can score. Both call the model that it is given."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import dspy
import sqlalchemy
from dspy.lm15 import Config, Message, Request, Response
from llama_index.core import Document, Settings, SQLDatabase, SummaryIndex
from llama_index.core.embeddings import MockEmbedding
from llama_index.core.llms import ChatMessage, ChatResponse, CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.query_engine import NLSQLTableQueryEngine

from sourcewise.lm.backends.base import Backend
from sourcewise.lm.backends.embedded import LORA_OPTION
from sourcewise.lm.backends.probes import LOCAL_WINDOW
from sourcewise.lm.calls.engine import Engine
from sourcewise.lm.calls.replies import text_of
from sourcewise.lm.metering import record_call
from sourcewise.local.lora import shipped_lora
from sourcewise.sources.documents.splitting import shown
from sourcewise.sources.sql.linearise import definition
from sourcewise.sources.sql.parsing import query_in

REPLY_TOKENS = 256
LETTERS = "ABCD"


class BareEngine:
    """A backend whose calls are counted, and nothing else: our own engine would refuse a peer's cut-off reply."""

    supports_response_schema = Engine.supports_response_schema
    supported_params = Engine.supported_params

    def __init__(self, backend: Backend, *, is_tuned: bool) -> None:
        self.backend = backend
        self.is_tuned = is_tuned

    def complete(self, request: Request) -> Response:
        if self.is_tuned:
            request = replace(request, config=replace(request.config, extensions={LORA_OPTION: shipped_lora().name}))
        response = self.backend.send(request)
        record_call(response, 0, None)
        return response


def bare(model: dspy.LM, *, is_tuned: bool) -> dspy.LM:
    """Return our model as a peer calls it, on the plain weights or with the shipped adapter."""
    engine = BareEngine(model.engine.backend, is_tuned=is_tuned)
    return dspy.LM(engine.backend.model, engine=engine, cache=False, temperature=0, max_tokens=REPLY_TOKENS)


def wake(model: dspy.LM, *, is_tuned: bool) -> None:
    """Have the weights loaded, so that loading is not timed."""
    bare(model, is_tuned=is_tuned)("Say yes.", max_tokens=4)


class Peer(dspy.Module):
    """Another system, called as our programs are."""

    def __init__(self, answer: Callable[..., str], *, is_tuned: bool) -> None:
        super().__init__()
        self.answer = answer
        self.is_tuned = is_tuned

    def forward(self, **inputs: Any) -> dspy.Prediction:
        with dspy.context(lm=bare(dspy.settings.lm, is_tuned=self.is_tuned)):
            return dspy.Prediction(answer=self.answer(**inputs))


# A docstring would become its instructions, and the peer is measured with DSPy's default ones.
class ChooseLetter(dspy.Signature):
    story: str = dspy.InputField()
    question: str = dspy.InputField()
    options: str = dspy.InputField()
    letter: Literal["A", "B", "C", "D"] = dspy.OutputField()


def stock_dspy(*, is_tuned: bool = False) -> Peer:
    """Return one `dspy.Predict` for choosing an option, and one for writing SQL."""
    choose = dspy.Predict(ChooseLetter)
    write = dspy.Predict("sqlite_schema, question -> sql")

    def answer(source: Any, question: str, choices: list[str] | None = None) -> str:
        if choices:
            said = choose(story=shown(source.whole()), question=question, options=lettered(choices))
            return chosen(said.letter, choices)
        schema = "\n".join(definition(table, "sqlite") for table in source.tables)
        return query_in(write(sqlite_schema=schema, question=question).sql)

    return Peer(answer, is_tuned=is_tuned)


class ConfiguredModel(CustomLLM):
    """Passes LlamaIndex's messages, unchanged, to the model that DSPy is configured with."""

    @property
    def metadata(self) -> LLMMetadata:
        return LLMMetadata(context_window=LOCAL_WINDOW, num_output=REPLY_TOKENS, is_chat_model=True)

    def chat(self, messages: Sequence[ChatMessage], **_: Any) -> ChatResponse:
        lm = dspy.settings.lm
        config = Config(max_tokens=REPLY_TOKENS, temperature=0)
        system = "\n".join(each.content for each in messages if each.role == "system")
        turns = tuple(getattr(Message, each.role.value)(each.content) for each in messages if each.role != "system")
        reply = lm(Request(lm.model, turns, system=system or None, config=config))
        return ChatResponse(message=ChatMessage(role="assistant", content=text_of(reply)))

    def complete(self, prompt: str, formatted: bool = False, **_: Any) -> CompletionResponse:
        return CompletionResponse(text=self.chat([ChatMessage(content=prompt)]).message.content)

    def stream_complete(self, prompt: str, formatted: bool = False, **_: Any) -> Any:
        yield self.complete(prompt)


def llama_index(databases: Path, *, is_tuned: bool = False) -> Peer:
    """Return LlamaIndex's query engines for a story and for a database."""
    Settings.embed_model = MockEmbedding(embed_dim=1)  # neither engine embeds anything, but both ask for a model
    Settings.llm = ConfiguredModel()
    building = threading.Lock()

    SummaryIndex.from_documents([Document(text="Its splitter is loaded before the clock starts.")])

    @cache
    def engine_for(source: Any) -> Any:
        if source.kind == "document":
            return SummaryIndex.from_documents([Document(text=shown(source.whole()))]).as_query_engine()
        file = databases / source.name.removesuffix(".sqlite") / source.name
        database = SQLDatabase(sqlalchemy.create_engine(f"sqlite:///file:{file}?mode=ro&uri=true"))
        return NLSQLTableQueryEngine(database, sql_only=True, synthesize_response=False)

    def answer(source: Any, question: str, choices: list[str] | None = None) -> str:
        with building:
            engine = engine_for(source)
        if choices:
            return chosen(str(engine.query(f"{question}\n{lettered(choices)}\nAnswer with one letter.")), choices)
        return query_in(engine.query(question).metadata["sql_query"])

    return Peer(answer, is_tuned=is_tuned)


def lettered(choices: list[str]) -> str:
    """List the options, each after its letter."""
    return "\n".join(f"{letter}. {choice}" for letter, choice in zip(LETTERS, choices, strict=True))


def chosen(reply: str, choices: list[str]) -> str:
    """Return the option that a reply chooses.

    It is read kindly: the letter that leads or is called the answer, the one option that is quoted, or any letter.
    """
    quoted = [choice for choice in choices if choice.casefold().rstrip(".") in reply.casefold()]
    leading = re.match(rf"\W*([{LETTERS}])(?:[^\w ]|$| because)", reply)
    named = leading or re.search(rf"(?i:answer|option)(?: is)?\W+([{LETTERS}])\b", reply)
    if len(quoted) == 1 and not named:
        return quoted[0]
    letter = named or re.search(r"\b([B-D]\b|A\b(?! (?!is\b)[a-z])|(?<!.)[a-d](?=\W*$))", reply)
    return choices[LETTERS.index(letter[1].upper())] if letter else reply
