"""How compiling and answering grow with the number of questions and of columns. No model is called.

python scripts/growth.py [METAQA_FOLDER]

The graph questions are generated: every one is worded differently. With a folder, they are MetaQA's own, reworded.
"""

import csv
import itertools
import random
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sourcewise
from sourcewise.core.home import home, scratch_home
from sourcewise.lm.dry_run import dry_twin

SIZES = (5000, 50_000)
WIDTHS = (150, 1500)
FILMS = 5000
ASKED = 200
FORMS = {
    "who directed {}": ["directed_by"],
    "who wrote {}": ["written_by"],
    "who acted in {}": ["starred"],
    "when did {} come out": ["release_year"],
    "what else did the director of {} make": ["directed_by", "~directed_by"],
}
SYLLABLES = ["".join(letters) for letters in itertools.product("bdfgklmnprstvz", "aeiou")]

Edges = dict[tuple[str, str], set[str]]
Labelled = tuple[str, list[str]]


def write_films(graph: Path, chance: random.Random) -> Edges:
    """Write a graph of films, and return its edges in both directions."""
    edges: Edges = defaultdict(set)
    with graph.open("w") as file:
        for number in range(FILMS):
            film = f"Film {number}"
            director, writer, *cast = [f"Person {chance.randrange(FILMS)}" for _ in range(5)]
            facts = [("directed_by", director), ("written_by", chance.choice([director, writer]))]
            facts += [("starred", actor) for actor in cast]
            facts.append(("release_year", str(chance.randrange(1950, 2020))))
            for relation, end in facts:
                file.write(f"{film}|{relation}|{end}\n")
                edges[film, relation].add(end)
                edges[end, f"~{relation}"].add(film)
    return edges


def generated(graph: Path) -> Iterator[Labelled]:
    """Write a graph, and yield questions on it without end."""
    chance = random.Random(0)
    edges = write_films(graph, chance)
    while True:
        form = chance.choice(list(FORMS))
        film = f"Film {chance.randrange(FILMS)}"
        ends = {film}
        for relation in FORMS[form]:
            ends = {end for start in ends for end in edges[start, relation]} - {film}
        if ends:
            yield form.format(film), sorted(ends)


def from_metaqa(folder: Path) -> Iterator[Labelled]:
    """Return MetaQA's training questions, repeated without end."""
    rows = sourcewise.load_dataset(f"metaqa:{folder}")["train"].shuffle(seed=0).to_list()
    return itertools.cycle((row["question"], row["answer"]) for row in rows)


def reworded(questions: Iterator[Labelled], count: int) -> Iterator[dict[str, Any]]:
    """Yield `count` rows of questions. Three made-up words at the start make each wording unlike every other."""
    words = [first + second + "q" for first, second in itertools.product(SYLLABLES[:8], SYLLABLES[-8:])]
    for opening in random.Random(count).sample(list(itertools.permutations(words, 3)), count):
        question, answers = next(questions)
        yield {"question": f"{' '.join(opening)}, {question}", "answer": answers, "split": "train"}


def seconds_a_question(source: Path, questions: list[str], program: Any, model: Any) -> float:
    """Time the questions after the first, which imports the source and indexes it."""
    sourcewise.ask(source, questions[0], program=program, model=model)
    started = time.perf_counter()
    for question in questions[1:]:
        sourcewise.ask(source, question, program=program, model=model)
    return (time.perf_counter() - started) / (len(questions) - 1)


def graphs(folder: Path | None, model: Any) -> None:
    """Print how compiling and answering on a graph grow with the number of questions."""
    if folder:
        graph = folder / "kb.txt"
        questions = from_metaqa(folder)
    else:
        graph = home() / "films.txt"
        questions = generated(graph)
    seconds = []
    for size in SIZES:
        rows = list(reworded(questions, size))
        started = time.perf_counter()
        data = sourcewise.load_dataset(rows, source=graph)
        sourcewise.compile("structgpt", data, model=model, out=home() / "program.json", track=False)
        seconds.append(time.perf_counter() - started)
        asked = [row["question"] for row in reworded(questions, ASKED)]
        each = seconds_a_question(graph, asked, sourcewise.load_program(home() / "program.json"), model)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{size:,} questions: compiled in {seconds[-1]:.1f} s, {peak:.0f} MB; {1000 * each:.1f} ms a question")
    print(f"{SIZES[1] // SIZES[0]} times the questions take {seconds[1] / seconds[0]:.1f} times as long")


def wide_tables(model: Any) -> None:
    """Print how importing, answering and labelling grow with the number of a table's columns."""
    seconds = []
    for width in WIDTHS:
        table = home() / f"wide{width}.csv"
        with table.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(f"field_{column}" for column in range(width))
            for row in range(200):
                writer.writerow(f"item{row}x{column}" if column % 2 else row for column in range(width))
        started = time.perf_counter()
        for row in range(3):
            sourcewise.ask(table, f"What is the total of field_2 for item{row}x1?", model=model)
        rows = [{"question": f"Which field_3 has item{row}x1?", "answer": f"item{row}x3"} for row in range(3)]
        sourcewise.compile(
            "structgpt", sourcewise.load_dataset({"train": rows}, source=table), model=model, track=False
        )
        seconds.append(time.perf_counter() - started)
        print(f"{width:,} columns: {seconds[-1]:.2f} s to import them, ask three questions and label three")
    print(f"{WIDTHS[1] // WIDTHS[0]} times the columns take {seconds[1] / seconds[0]:.1f} times as long")


if __name__ == "__main__":
    with scratch_home():
        stand_in = dry_twin(sourcewise.connect("openai/gpt-4.1-mini"))
        graphs(Path(sys.argv[1]) if sys.argv[1:] else None, stand_in)
        wide_tables(stand_in)
