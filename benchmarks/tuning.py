"""The embedded server's speed under other settings, a second `ask` on one text, and start-up, each beside its baseline.

Usage: python benchmarks/tuning.py [server|second-ask|start-up]...
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from sourcewise.lm.embedded.server import server_params, start
from sourcewise.lm.embedded.weights import find_weights
from sourcewise.lm.providers import DEFAULT_MODEL

WINDOW = 8192
TEXT_TOKENS = 1500
QUESTIONS = 3
QUESTION_TOKENS = 30
REPLY_TOKENS = 24
START_UP_RUNS = 5
FLASH_ATTENTION = 1
TEXT = Path(__file__).parents[1] / "docs" / "compiling.md"
SOURCEWISE = (sys.executable, "-m", "sourcewise")


def rates(quantisation: str = "", threads: int = 0, **changes: Any) -> tuple[float, ...]:
    """Tokens a second: reading a text, then reading short questions on it, and writing their replies."""
    params = server_params(find_weights(DEFAULT_MODEL.removeprefix("local/") + quantisation), WINDOW)
    if threads:
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    for name, value in changes.items():
        setattr(params, name, value)
    server = start(params)
    tokens = server.request("/tokenize", {"content": TEXT.read_text(encoding="utf-8")})["tokens"]

    def timings(prompt: list[int], written: int) -> Any:
        body = {"prompt": prompt, "n_predict": written, "ignore_eos": True}
        return server.request("/completion", body, timeout=None)["timings"]

    timings(tokens[-QUESTION_TOKENS:], 1)  # the first call also pages the weights in
    text = tokens[:TEXT_TOKENS]
    reading = timings(text, 1)["prompt_per_second"]
    asked = [timings(text + tokens[at : at + QUESTION_TOKENS], REPLY_TOKENS) for at in range(QUESTIONS)]
    server.handle = None
    return reading, *(median(each[rate] for each in asked) for rate in ("prompt_per_second", "predicted_per_second"))


def server() -> None:
    variants: dict[str, dict[str, Any]] = {
        "The defaults": {},
        "One thread": {"threads": 1},
        "Twice as many threads as cores": {"threads": 2 * (os.cpu_count() or 1)},
        "Batches of 128 tokens": {"n_ubatch": 128},
        "Flash attention": {"flash_attn_type": FLASH_ATTENTION},
        "Q8_0 weights": {"quantisation": ":Q8_0"},
        "The defaults again": {},
    }
    print("| Tokens a second | Reading a text | Reading a question on it | Writing |\n|---|---|---|---|")
    for name, changes in variants.items():
        print(f"| {name} | {' | '.join(f'{rate:.1f}' for rate in rates(**changes))} |", flush=True)


def timed(*command: str) -> tuple[float, str]:
    started = time.monotonic()
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.monotonic() - started, printed


def second_ask() -> None:
    for question in ("What is the default optimizer?", "What does the compiled file hold?"):
        seconds, printed = timed(*SOURCEWISE, "ask", str(TEXT), "-q", question, "--program", "direct", "--json")
        usage = json.loads(printed)["usage"]
        read = usage["prompt_tokens"] - usage["cached_tokens"]
        print(f"ask: {seconds:.1f} s, with {read} of {usage['prompt_tokens']} prompt tokens read", flush=True)


def start_up() -> None:
    ours, mlflow = (
        median(timed(*command)[0] for _ in range(START_UP_RUNS))
        for command in ((*SOURCEWISE, "--help"), (sys.executable, "-c", "import mlflow"))
    )
    print(f"sourcewise --help: {ours:.2f} s, {ours / mlflow:.2f} of the time of `import mlflow`")


if __name__ == "__main__":
    parts = {"server": server, "second-ask": second_ask, "start-up": start_up}
    with TemporaryDirectory() as os.environ["SOURCEWISE_HOME"]:
        for part in sys.argv[1:] or parts:
            parts[part]()
