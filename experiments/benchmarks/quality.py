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
    """Load the folder of the official files, or one file of such records. The test split has no labels."""
    splits: dict[str, list[Question]] = defaultdict(list)
    articles = {}
    files = {"test": place} if place.is_file() else _files(place, html=html)
    for split, path in files.items():
        for _, record in json_records(path):
            name = str(record["article_id"])
            articles[name] = record["article"]
            labelled = [question for question in record["questions"] if question.get("gold_label")]
            splits[split] += [_question(question, name) for question in labelled]
    roles = {"test": "dev"} if not splits.get("test") else {}
    return Collection(splits, roles, ["accuracy"], lambda name: story(name, articles[name]), files=list(files.values()))


def _files(folder: Path, *, html: bool) -> dict[str, Path]:
    """Return each split's file of the latest version, with the articles as HTML or stripped of it."""
    files = {}
    for split in ("train", "dev", "test"):
        for path in sorted([*folder.glob(f"QuALITY*.{split}"), *folder.glob(f"QuALITY*.{split}.jsonl")]):
            is_html = "htmlstripped" not in path.name
            if is_html == html:
                files[split] = path
    if not files:
        name, other = ("QuALITY.v1.0.1.dev", "quality") if html else ("QuALITY.v1.0.1.htmlstripped.dev", "quality-html")
        raise InputError(f"{folder} has no file like {name}. For the other form of the articles, write {other}:FOLDER.")
    return files


def _question(record: dict[str, Any], article: str) -> Question:
    options = [" ".join(option.split()) for option in record["options"]]
    return Question(
        record["question"].strip(),
        [options[record["gold_label"] - 1]],
        [article],
        id=record.get("question_unique_id", ""),
        choices=options,
        tags=_tags(record),
    )


def _tags(record: dict[str, Any]) -> list[str]:
    """Return the subsets that a question is in: by its difficulty, and by how much context its annotators needed."""
    tags = []
    if record.get("difficult"):
        tags.append("hard")
    ratings = [rating["untimed_eval2_context"] for rating in record.get("validation", ())]
    if any(ratings):
        context = fmean(ratings)
        tags.append("long" if context >= LONG_FROM else "short")
        if context >= LONGER_FROM:
            tags.append("longer")
    return tags
