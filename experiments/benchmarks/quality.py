"""QuALITY: multiple-choice questions on stories and articles."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.experiments.benchmarks.files import story
from sourcewise.questions.question import Collection, Question
from sourcewise.sources.json_records import json_records

LONG_FROM = 3
LONGER_FROM = 3.5


def load_quality(place: Path, *, html: bool = False) -> Collection:
    """`place` is the folder of the official files, or one file of such records. The test split has no labels."""
    splits: dict[str, list[Question]] = defaultdict(list)
    articles = {}
    files = {"test": place} if place.is_file() else _files(place, html=html)
    for split, path in files.items():
        for _, record in json_records(path):
            name = str(record["article_id"])
            articles[name] = record["article"]
            splits[split] += [_question(each, name) for each in record["questions"] if each.get("gold_label")]
    roles = {"test": "dev"} if not splits.get("test") else {}
    return Collection(splits, roles, ["accuracy"], lambda name: story(name, articles[name]), files=list(files.values()))


def _files(folder: Path, *, html: bool) -> dict[str, Path]:
    found = {
        split: path
        for split in ("train", "dev", "test")
        for path in sorted([*folder.glob(f"QuALITY*.{split}"), *folder.glob(f"QuALITY*.{split}.jsonl")])
        if ("htmlstripped" not in path.name) == html
    }
    if not found:
        name, other = ("QuALITY.v1.0.1.dev", "quality") if html else ("QuALITY.v1.0.1.htmlstripped.dev", "quality-html")
        raise InputError(f"{folder} has no file like {name}. For the other form of the articles, write {other}:FOLDER.")
    return found


def _question(record: dict[str, Any], article: str) -> Question:
    options = [" ".join(option.split()) for option in record["options"]]
    needed = [each["untimed_eval2_context"] for each in record.get("validation", ())]
    context = fmean(needed) if needed else None
    tags = {
        "hard": record.get("difficult"),
        "short": context and context < LONG_FROM,
        "long": context and context >= LONG_FROM,
        "longer": context and context >= LONGER_FROM,
    }
    return Question(
        record["question"].strip(),
        [options[record["gold_label"] - 1]],
        [article],
        id=record.get("question_unique_id", ""),
        choices=options,
        tags=[tag for tag, applies in tags.items() if applies],
    )
