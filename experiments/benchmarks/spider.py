"""Spider, and its two rewordings. They report on the dev split, since the test split was kept private."""

from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.experiments.benchmarks.files import present, read_json
from sourcewise.questions.question import Collection, Question

OFFICIAL_FOLDERS = ("spider_data", "spider")
"""What the official archive unpacks to, and what it used to."""


def load_spider(folder: Path) -> Collection:
    """Load Spider from its own folder, or from the one that its archive was unpacked in."""
    for holder in _holders(folder):
        if (holder / "dev.json").is_file():
            folder = holder
            break
    return _load(folder, present(folder, {"train": "train_spider.json", "dev": "dev.json"}))


def load_spider_syn(folder: Path) -> Collection:
    """Load Spider-Syn, whose questions use synonyms for the names in the schema."""
    if (folder / "Spider-Syn").is_dir():
        folder = folder / "Spider-Syn"
    return load_spider(folder)


def load_spider_realistic(folder: Path) -> Collection:
    """Load Spider-Realistic. It has no training questions of its own, and borrows Spider's."""
    files = {}
    train = _databases(folder).parent / "train_spider.json"
    if train.exists():
        files["train"] = train
    files |= present(folder, {"dev": "spider-realistic.json"})
    return _load(folder, files)


def _load(folder: Path, files: dict[str, Path]) -> Collection:
    databases = _databases(folder)
    splits = {}
    for split, path in files.items():
        splits[split] = [_question(record, databases) for record in read_json(path)]
    return Collection(
        splits,
        {"train": "train", "test": "dev"},
        ["execution", "execution_without_distinct"],
        files=list(files.values()),
    )


def _question(record: dict[str, Any], databases: Path) -> Question:
    wording = record.get("SpiderSynQuestion") or record["question"]
    database = databases / record["db_id"] / f"{record['db_id']}.sqlite"
    return Question(wording, [], [str(database)], sql=record["query"])


def _holders(folder: Path) -> list[Path]:
    return [folder, *(folder / name for name in OFFICIAL_FOLDERS)]


def _databases(folder: Path) -> Path:
    """Return Spider's folder of databases, which its rewordings do not include."""
    beside = [parent / name for parent in folder.absolute().parents[:2] for name in OFFICIAL_FOLDERS]
    for holder in [*_holders(folder), *beside]:
        if (holder / "database").is_dir():
            return holder / "database"
    raise InputError(
        f"Spider's `database` folder is neither in {folder} nor in a `spider_data` or `spider` folder beside it."
    )
