"""QMSum: queries on meetings, with reference summaries and the turns that each one draws on."""

from itertools import accumulate
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.experiments.benchmarks.files import read_json, roles
from sourcewise.questions.question import Collection, Question
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.documents.plain import transcript
from sourcewise.sources.documents.reading import document_of
from sourcewise.sources.json_records import json_records

METRICS = ["rougeL", "rouge1", "rouge2", "token_f1", "look_up_recall"]


def load_qmsum(folder: Path) -> Collection:
    """Load the general and specific queries on every meeting."""
    splits: dict[str, list[Question]] = {}
    texts = {}
    for split in ("train", "val", "test"):
        for name, meeting in _meetings(folder / "data" / "ALL", split).items():
            texts[name] = transcript((turn["speaker"], turn["content"]) for turn in meeting["meeting_transcripts"])
            splits.setdefault(split, []).extend(_questions(meeting, name, texts[name]))
    if not splits:
        raise InputError(f"{folder} is not in the benchmark's official layout: it has no data/ALL/jsonl/test.jsonl.")
    return Collection(
        splits,
        roles(splits, val="val", test="test"),
        METRICS,
        lambda name: document_of(name, Extracted(texts[name])),
        files=list(folder.glob("data/ALL/*/*.json*")),
    )


def _meetings(folder: Path, split: str) -> dict[str, Any]:
    """Return a split's meetings in the order of its JSON Lines file, named after their own files if those exist."""
    own_files = {path.stem: read_json(path) for path in sorted((folder / split).glob("*.json"))}
    lines = folder / "jsonl" / f"{split}.jsonl"
    if not lines.is_file():
        return own_files
    meetings = {}
    for position, (_, record) in enumerate(json_records(lines, "utf-8")):
        names = [name for name, meeting in own_files.items() if meeting == record]
        name = names[0] if names else f"{split}-{position}"
        meetings[name] = record
    return meetings


def _questions(meeting: dict[str, Any], name: str, text: str) -> list[Question]:
    turn_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n")[:-1])]
    questions = []
    for kind in ("general", "specific"):
        for query in meeting[f"{kind}_query_list"]:
            spans = _spans(query, turn_starts)
            questions.append(Question(query["query"], [query["answer"]], [name], tags=[kind], spans=spans))
    return questions


def _spans(query: dict[str, Any], turn_starts: list[int]) -> list[list[int]]:
    """Return where a query's relevant turns start and end in the transcript."""
    spans = []
    for pair in query.get("relevant_text_span", ()):
        first, last = sorted(map(int, pair))
        if first < len(turn_starts):
            following = min(last + 1, len(turn_starts) - 1)
            spans.append([turn_starts[first], turn_starts[following]])
    return spans
