"""The whole job on a small example. Its graph and questions are model-written, and everyone in them is fictional."""

from pathlib import Path

import dspy

from sourcewise.core.home import home_file
from sourcewise.core.progress import notify
from sourcewise.experiments.compare import Comparison, compare
from sourcewise.experiments.compile import compile
from sourcewise.experiments.evaluate import evaluate
from sourcewise.experiments.loading import load_dataset
from sourcewise.programs.saved import save_program

FOLDER = Path(__file__).parent


def run_demo(model: dspy.BaseLM, *, threads: int | None = None, track: bool = True) -> tuple[Comparison, Path]:
    """Compare a compiled program with the zero-shot one. Return that, and where the program was saved."""
    questions = load_dataset(FOLDER / "questions.csv")
    saved = home_file("demo.json")
    notify("The demo's graph of books and its questions are fictional and model-written.")
    notify(f"1/3 Answering {len(questions['test'])} held-out questions zero-shot")
    zero_shot = evaluate("structgpt", questions, model=model, threads=threads, name="demo-zero-shot", track=track)
    notify(f"2/3 Compiling on {len(questions['train'])} training questions, which are worded differently")
    save_program(compile("structgpt", questions, model=model, track=track), saved)
    notify("3/3 Answering the same held-out questions with the compiled program")
    compiled = evaluate(saved, questions, model=model, threads=threads, name="demo-compiled", track=track)
    return compare(zero_shot, compiled), saved
