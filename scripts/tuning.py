"""The embedded engines' speed, each figure beside its baseline from the same run.

Usage: python scripts/tuning.py [engines|settings|prompt-lookup]...
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sourcewise.lm.backends.embedded import PLAIN_MODEL
from sourcewise.lm.backends.probes import LOCAL_WINDOW
from sourcewise.local.batching import Generation
from sourcewise.local.pipeline import Pipeline
from sourcewise.local.protocol import Chat, Completion
from sourcewise.local.runtime import LLAMA_CPP, OPENVINO
from sourcewise.local.server import start_server
from sourcewise.local.weights import find_weights
from sourcewise.signatures.structgpt import A_QUERY

MODEL = os.environ.get("SOURCEWISE_MODEL", PLAIN_MODEL).removeprefix("local/")
TEXT_TOKENS = 1200
REPLY_TOKENS = 48
REPLIES_AT_ONCE = 8
TEXT = Path(__file__).parents[1] / "docs" / "graphs.md"
HEADER = "| Tokens a second | Reading | Writing one reply | Writing eight |\n|---|---|---|---|"
SCHEMA = (
    "CREATE TABLE singer (singer_id integer, name text, country text, song_release_year integer);\n"
    "CREATE TABLE singer_in_concert (concert_id integer, singer_id REFERENCES singer(singer_id));"
)
QUERIES = [
    f"Write SQL alone: {what} of the singers {which}."
    for what in ("the names", "the number", "the countries", "the mean release year")
    for which in ("in concert 3", "in no concert")
]


def openvino_rates(quantisation: str = "", **properties: Any) -> list[float]:
    """Return OpenVINO's tokens a second: in reading, in writing one reply, and in writing eight."""
    from openvino_genai import GenerationConfig

    pipeline = Pipeline(find_weights(MODEL + quantisation, OPENVINO), LOCAL_WINDOW, **properties)
    tokens = pipeline.encode(TEXT.read_text(encoding="utf-8") * 2)

    def seconds(prompts: list[list[int]], written: int) -> float:
        config = GenerationConfig(max_new_tokens=written, ignore_eos=True)
        started = time.perf_counter()
        for prompt in prompts:
            pipeline.load().add(Generation(prompt, config))
        while pipeline.unfinished:
            pipeline.step()
        return time.perf_counter() - started

    def writing(count: int) -> float:
        """The time to start the replies is taken off, as llama.cpp's own timing does."""
        # Each prompt ends in a token of its own, so that none is found whole in the cache.
        opening = seconds([[*text, 1000 * count + at] for at in range(count)], 1)
        whole = seconds([[*text, 1000 * count + 100 + at] for at in range(count)], 1 + REPLY_TOKENS)
        return count * REPLY_TOKENS / (whole - opening)

    seconds([tokens[-8:]], 2)  # the first call also pages the weights in
    text = tokens[:TEXT_TOKENS]
    found = [TEXT_TOKENS / seconds([text], 1), writing(1), writing(REPLIES_AT_ONCE)]
    pipeline.stop()
    return found


def llama_cpp_rates() -> list[float]:
    """Return llama.cpp's tokens a second: in reading, and in writing one reply."""
    server = start_server(find_weights(MODEL, LLAMA_CPP), LOCAL_WINDOW)
    tokens = server.request("/tokenize", {"content": TEXT.read_text(encoding="utf-8") * 2})["tokens"]
    for prompt, written in ((tokens[-8:], 2), (tokens[:TEXT_TOKENS], REPLY_TOKENS)):
        body = {"prompt": prompt, "n_predict": written, "ignore_eos": True}
        timings = server.request("/completion", body, timeout=None)["timings"]
    server.stop()
    return [timings["prompt_per_second"], timings["predicted_per_second"]]


def show(name: str, rates: list[float]) -> list[float]:
    """Print rates as a row of the table, and return them."""
    print(f"| {name} | {' | '.join(f'{rate:.1f}' for rate in rates)} |", flush=True)
    return rates


def engines() -> None:
    """Compare the two engines."""
    print(HEADER)
    their_reading, their_writing = show("llama.cpp, Q4_0", llama_cpp_rates())
    reading, writing_one, writing_eight = show("OpenVINO, eight bits", openvino_rates())
    ratios = [reading / their_reading, writing_one / their_writing, writing_eight / their_writing]
    show("Ratio to llama.cpp's reading, and to its one reply", ratios)


def settings() -> None:
    """Compare OpenVINO's settings with its defaults."""
    variants: dict[str, dict[str, Any]] = {
        "Four bits": {"quantisation": ":Q4_0"},
        "Activations in groups of 32": {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "32"},
        "A 16-bit KV cache": {"KV_CACHE_PRECISION": "f16"},
        "bfloat16 arithmetic": {"INFERENCE_PRECISION_HINT": "bf16"},
        "The defaults": {},
    }
    print(HEADER)
    for name, changes in variants.items():
        show(name, openvino_rates(**changes))


class LookingUp(Pipeline):
    """Guesses the next tokens from where the last ones stand in the prompt."""

    def _generation_config(self, asked: Chat, tokens_left: int) -> Any:
        config = super()._generation_config(asked, tokens_left)
        config.num_assistant_tokens = 4
        config.max_ngram_size = 3
        return config


def prompt_lookup() -> None:
    """Compare writing with and without guessing the next tokens from the prompt."""
    weights = find_weights(MODEL, OPENVINO)
    time_replies(Pipeline(weights, LOCAL_WINDOW), "without look-up")
    time_replies(LookingUp(weights, LOCAL_WINDOW, prompt_lookup=True), "with look-up")


def time_replies(pipeline: Pipeline, label: str) -> None:
    """Print how fast a pipeline writes under a grammar and freely, and then stop it."""
    quoted = " ".join(TEXT.read_text(encoding="utf-8").split()[:120])
    constrained = {
        "SQL": (SCHEMA, "Write SQL: the name and song release year of each singer in concert 3.", A_QUERY.grammar),
        "a quote": (quoted, "Copy, word for word, the first two sentences above.", r"root ::= [^\n]+"),
    }
    for name, (system, question, grammar) in constrained.items():
        for max_tokens in (1, REPLY_TOKENS):  # the first call reads the prompt
            started = time.perf_counter()
            (reply,) = replies(pipeline, system, [question], max_tokens=max_tokens, grammar=grammar)
        rate = reply.written_tokens / (time.perf_counter() - started)
        print(f"{name}, {label}: {rate:.1f} tokens a second: {reply.text}", flush=True)
    free = {"Prose": (quoted, ["Summarise this in your own words."]), "Eight queries": (SCHEMA, QUERIES)}
    for name, (system, questions) in free.items():
        started = time.perf_counter()
        replies(pipeline, system, questions, max_tokens=REPLY_TOKENS)
        print(f"{name}, {label}: {time.perf_counter() - started:.1f} s")
    pipeline.stop()


def replies(pipeline: Pipeline, system: str, questions: list[str], **options: Any) -> list[Completion]:
    """Return the replies to questions that are asked at once, of a pipeline in this process."""
    begun = []
    for question in questions:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
        begun.append(pipeline.begin(Chat.model_construct(messages=messages, **options)))
    while pipeline.unfinished:
        pipeline.step()
    return [reply.completion() for reply in begun]


if __name__ == "__main__":
    parts = {
        "engines": engines,
        "settings": settings,
        "prompt-lookup": prompt_lookup,
    }
    with TemporaryDirectory() as home:
        os.environ["SOURCEWISE_HOME"] = home
        for part in sys.argv[1:] or parts:
            parts[part]()
