"""Sourcewise beside stock DSPy and LlamaIndex, on one model, engine and concurrency. Run it with `make bench`.

The tasks on Ollama instead show what a user would run in our place: its own engine, at four bits.

Usage: python scripts/peers.py DATA_FOLDER [spider|quality|spider-ollama|quality-ollama]...
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from peer_systems import llama_index, stock_dspy

import sourcewise
from sourcewise.lm.backends.embedded import DEFAULT_MODEL, REQUESTS_AT_ONCE
from sourcewise.lm.backends.probes import LOCAL_WINDOW
from sourcewise.local.launching import stop_engine
from sourcewise.local.runtime import LLAMA_CPP

TASKS: dict[str, dict[str, Any]] = {
    "spider": {"limit": 100},
    "quality": {"only": "20002,20006,20007"},
    "spider-ollama": {"limit": 20},
    "quality-ollama": {"only": "20002"},
}
COLUMNS = (
    "Accuracy (interval)",
    "Against the first row",
    "Tokens sent / read / written",
    "Seconds",
    "Ratio to the first row",
    "Errors",
)
SECONDS_FOR_A_REPLY = 3600
# Ollama does not read a GGUF file's own template, and would send the model bare text.
GRANITES_TEMPLATE = (
    "{{ range .Messages }}<|start_of_role|>{{ .Role }}<|end_of_role|>{{ .Content }}<|end_of_text|>\n{{ end }}"
    "<|start_of_role|>assistant<|end_of_role|>"
)


@contextmanager
def embedded() -> Iterator[Any]:
    """Yield the engine, started anew, so that no system finds a prompt that another had it read."""
    try:
        yield sourcewise.connect(DEFAULT_MODEL, cache=False)
    finally:
        stop_engine()


@contextmanager
def on_ollama() -> Iterator[Any]:
    """Yield the embedded model's weights at Ollama's usual four bits, in a server of our own with its defaults."""
    weights = sourcewise.connect(DEFAULT_MODEL, engine=LLAMA_CPP).engine.backend.weights
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    with ExitStack() as held:
        folder = held.enter_context(TemporaryDirectory())
        own = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
        held.enter_context(patch.dict(os.environ, own, clear=True, OLLAMA_HOST=host, OLLAMA_NO_CLOUD="1"))
        Path(folder, "Modelfile").write_text(f'FROM {weights}\nTEMPLATE """{GRANITES_TEMPLATE}"""\n', encoding="utf-8")
        quietly: dict[str, Any] = {
            "env": {**os.environ, "HOME": folder},
            "cwd": folder,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        server = held.enter_context(subprocess.Popen(["ollama", "serve"], **quietly))
        held.callback(server.terminate)
        while subprocess.run(["ollama", "list"], check=False, **quietly).returncode and server.poll() is None:
            time.sleep(0.2)
        subprocess.run(["ollama", "create", "peer"], check=True, **quietly)
        yield sourcewise.connect(
            "ollama_chat/peer", cache=False, context_window=LOCAL_WINDOW, timeout=SECONDS_FOR_A_REPLY
        )


def systems(task: str, data: Any, folder: Path) -> Iterator[tuple[str, Any, Any]]:
    """Yield each system's name, its module, and what starts its model."""
    databases = folder / "spider" / "database"
    yield "Sourcewise", sourcewise.load_program(), embedded
    if task.endswith("-ollama"):
        yield "LlamaIndex on Ollama", llama_index(databases), on_ollama
        return
    if task == "spider":  # labels teach nothing about choosing an option
        yield "Sourcewise, compiled", sourcewise.compile("auto", data, track=False), embedded
    yield "DSPy `Predict`", stock_dspy(), embedded
    yield "LlamaIndex", llama_index(databases), embedded


def measure(name: str, module: Any, model: Any, data: Any, sample: dict[str, Any]) -> tuple[Any, float]:
    """Return the run, and its seconds for a question. Loading the model is not timed."""
    model("Say yes.", max_tokens=64)
    started = time.monotonic()
    run = sourcewise.evaluate(module, data, **sample, model=model, threads=REQUESTS_AT_ONCE, name=name, track=False)
    failures = [outcome.error for outcome in run.outcomes if outcome.error]
    if failures:
        print(f"{name}, first failure: {failures[0]}", file=sys.stderr)
    if not run.usage.calls:
        sys.exit(f"{name} never reached the model.")
    return run, (time.monotonic() - started) / run.n


def cells(run: Any, seconds: float, first: Any, first_seconds: float) -> list[str]:
    """Return a run's cells under `COLUMNS`."""
    usage = run.usage
    low, high = run.interval
    paired = sourcewise.compare(first, run, track=False)
    least, most = paired.interval
    tokens = (usage.prompt_tokens, usage.prompt_tokens - usage.cached_tokens, usage.completion_tokens)
    difference = f"{100 * paired.difference:+.1f} ({100 * least:+.1f} to {100 * most:+.1f})"
    return [
        f"{100 * run.score:.1f} ({100 * low:.1f}–{100 * high:.1f})",
        "" if run is first else f"{difference}, {paired.verdict}",
        " / ".join(f"{each / run.n:,.0f}" for each in tokens),
        f"{seconds:.1f}",
        f"{seconds / first_seconds:.2f}",
        str(run.errors),
    ]


def main(folder: str, *tasks: str) -> None:
    """Print a Markdown table for each task."""
    unknown = set(tasks) - TASKS.keys()
    if unknown:
        sys.exit(f"There is no task {min(unknown)}. Choose from {', '.join(TASKS)}.")
    for task in tasks or TASKS:
        if task.endswith("-ollama") and not shutil.which("ollama"):
            print(f"{task} is left out: ollama is not on the path.", file=sys.stderr)
            continue
        benchmark = task.removesuffix("-ollama")
        measured = []
        data = sourcewise.load_dataset(f"{benchmark}:{folder}/{benchmark}")
        print(f"\n| {task} | {' | '.join(COLUMNS)} |\n{'|---' * (1 + len(COLUMNS))}|")
        for name, module, start in systems(task, data, Path(folder)):
            with start() as model:
                measured.append(measure(name, module, model, data, TASKS[task]))
            print(f"| {name} | {' | '.join(cells(*measured[-1], *measured[0]))} |", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ["SOURCEWISE_HOME"] = home
        main(*sys.argv[1:])
