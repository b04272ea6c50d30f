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
    splits, texts = {}, dict[str, str]()
    for split in ("train", "val", "test"):
        if meetings := _meetings(folder / "data" / "ALL", split):
            for name, meeting in meetings.items():
                texts[name] = transcript((turn["speaker"], turn["content"]) for turn in meeting["meeting_transcripts"])
            splits[split] = [
                each for name, meeting in meetings.items() for each in _questions(meeting, name, texts[name])
            ]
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
    """In the order of the JSON Lines file, and named after their own files where those are present."""
    named = {path.stem: read_json(path) for path in sorted((folder / split).glob("*.json"))}
    if not (lines := folder / "jsonl" / f"{split}.jsonl").is_file():
        return named
    return {
        next((name for name, meeting in named.items() if meeting == record), f"{split}-{at}"): record
        for at, (_, record) in enumerate(json_records(lines, "utf-8"))
    }


def _questions(meeting: dict[str, Any], name: str, text: str) -> list[Question]:
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n")[:-1])]

    def spans(query: dict[str, Any]) -> list[list[int]]:
        turns = [sorted(map(int, pair)) for pair in query.get("relevant_text_span", ())]
        return [[starts[first], starts[min(last + 1, len(starts) - 1)]] for first, last in turns if first < len(starts)]

    return [
        Question(query["query"], [query["answer"]], [name], tags=[kind], spans=spans(query))
        for kind in ("general", "specific")
        for query in meeting[f"{kind}_query_list"]
    ]
