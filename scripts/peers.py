"""Sourcewise beside stock DSPy and LlamaIndex, on one model, engine and concurrency. Run it with `make bench`.

The tasks on Ollama instead show what a user would run in our place: its own engine, at four bits.

Usage: python scripts/peers.py DATA_FOLDER [spider|quality|spider-ollama|quality-ollama]...
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ollama_server import on_ollama
from peer_systems import llama_index, stock_dspy, wake

import sourcewise
from sourcewise.lm.backends.embedded import DEFAULT_MODEL, REQUESTS_AT_ONCE
from sourcewise.local.launching import stop_engine

TASKS: dict[str, dict[str, Any]] = {
    "spider": {"limit": 240},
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


@contextmanager
def embedded() -> Iterator[Any]:
    """Yield the engine, started anew, so that no system finds a prompt that another had it read."""
    try:
        yield sourcewise.connect(DEFAULT_MODEL, cache=False)
    finally:
        stop_engine()


def systems(task: str, folder: Path) -> Iterator[tuple[str, Any, Any, bool]]:
    """Yield each system's name, its module, what starts its model, and whether it runs on our adapter."""
    databases = folder / "spider" / "database"
    has_adapter = task.startswith("spider")
    yield "Sourcewise, one call", sourcewise.load_program(samples=0), embedded, has_adapter
    if task.endswith("-ollama"):
        yield "LlamaIndex on Ollama", llama_index(databases), on_ollama, False
        return
    if has_adapter:
        yield "Sourcewise, with votes", sourcewise.load_program(), embedded, True
    yield "DSPy `Predict`", stock_dspy(), embedded, False
    yield "LlamaIndex", llama_index(databases), embedded, False
    if has_adapter:
        yield "DSPy `Predict`, on our adapter", stock_dspy(is_tuned=True), embedded, True
        yield "LlamaIndex, on our adapter", llama_index(databases, is_tuned=True), embedded, True


def measure(name: str, module: Any, model: Any, data: Any, sample: dict[str, Any]) -> tuple[Any, float]:
    """Return the run, and its seconds for a question."""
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
        for name, module, start, is_tuned in systems(task, Path(folder)):
            with start() as model:
                wake(model, is_tuned=is_tuned)
                measured.append(measure(name, module, model, data, TASKS[task]))
            print(f"| {name} | {' | '.join(cells(*measured[-1], *measured[0]))} |", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ["SOURCEWISE_HOME"] = home
        main(*sys.argv[1:])
