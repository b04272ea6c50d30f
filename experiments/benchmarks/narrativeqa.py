"""NarrativeQA: open questions on whole books and film scripts, each with two reference answers."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from sourcewise.core.files import check_readable
from sourcewise.core.source import Source
from sourcewise.experiments.benchmarks.files import present, roles, story
from sourcewise.questions.question import Collection, Question
from sourcewise.sources.encoding import detect_encoding, lines_of

METRICS = ["token_f1", "rouge1", "rouge2", "rougeL", "look_up_recall"]
_GUTENBERG_START = re.compile(r"\A.*?\*\*\* ?START OF TH(?:E|IS) PROJECT GUTENBERG[^*]*\*\*\*", re.DOTALL)
_GUTENBERG_END = re.compile(r"^(?:\*\*\* ?END OF TH(?:E|IS) |End of (?:the )?)Project Gutenberg", re.I | re.MULTILINE)


def load_narrativeqa(folder: Path) -> Collection:
    """Load the questions on whole stories. Questions whose story has not been downloaded into `tmp` are left out."""
    stories = {path.stem: str(path) for path in folder.glob("tmp/*.content") if path.stat().st_size}
    return _collection(folder, stories, _open_story)


def load_narrativeqa_summaries(folder: Path) -> Collection:
    """Load the shorter task: the same questions, on the plot summaries from which they were written."""
    file = present(folder, {"summaries": "third_party/wikipedia/summaries.csv"})["summaries"]
    texts = {row["document_id"]: row["summary"].strip() for row in _rows(file)}
    return _collection(folder, {name: name for name in texts}, lambda name: story(name, texts[name]), file)


def _collection(folder: Path, sources: dict[str, str], opener: Callable[[str], Source], *files: Path) -> Collection:
    kinds = {row["document_id"]: row["kind"] for row in _rows(folder / "documents.csv")}
    splits: dict[str, list[Question]] = defaultdict(list)
    for row in _rows(present(folder, {"questions": "qaps.csv"})["questions"]):
        name = row["document_id"]
        if name in sources:
            answers = [row[column].strip() for column in ("answer1", "answer2") if row[column].strip()]
            splits[row["set"]].append(Question(row["question"].strip(), answers, [sources[name]], tags=[kinds[name]]))
    read = [folder / "documents.csv", folder / "qaps.csv", *files]
    return Collection(splits, roles(splits, val="valid", test="test"), METRICS, opener, files=read)


def _rows(path: Path) -> list[dict[str, str]]:
    check_readable(path)
    return list(csv.DictReader(lines_of(path, "utf-8")))


def _open_story(name: str) -> Source:
    """Open a story without Project Gutenberg's header and licence. A few official downloads hold stray bytes."""
    path = Path(name)
    text = path.read_text(encoding=detect_encoding(path)[0], errors="replace")
    text = _GUTENBERG_START.sub("", text)
    text = _GUTENBERG_END.split(text)[0]
    return story(path.name, text.strip("\ufeff\n "))
