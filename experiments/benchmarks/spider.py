"""Spider, and its two rewordings. They report on the dev split, since the test split was kept private."""

from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.experiments.benchmarks.files import present, read_json
from sourcewise.questions.question import Collection, Question

OFFICIAL_FOLDERS = ("spider_data", "spider")
"""What the official archive unpacks to, and what it used to."""


def load_spider(folder: Path) -> Collection:
    folder = next((each for each in _holders(folder) if (each / "dev.json").is_file()), folder)
    return _load(folder, present(folder, {"train": "train_spider.json", "dev": "dev.json"}))


def load_spider_syn(folder: Path) -> Collection:
    return load_spider(folder / "Spider-Syn" if (folder / "Spider-Syn").is_dir() else folder)


def load_spider_realistic(folder: Path) -> Collection:
    """It has no training questions of its own, and borrows Spider's."""
    train = _databases(folder).parent / "train_spider.json"
    return _load(
        folder, {**({"train": train} if train.exists() else {}), **present(folder, {"dev": "spider-realistic.json"})}
    )


def _load(folder: Path, files: dict[str, Path]) -> Collection:
    databases = _databases(folder)
    splits = {
        split: [
            Question(
                record.get("SpiderSynQuestion") or record["question"],
                [],
                [str(databases / record["db_id"] / f"{record['db_id']}.sqlite")],
                sql=record["query"],
            )
            for record in read_json(path)
        ]
        for split, path in files.items()
    }
    return Collection(
        splits,
        {"train": "train", "test": "dev"},
        ["execution", "execution_without_distinct"],
        files=list(files.values()),
    )


def _holders(folder: Path) -> list[Path]:
    return [folder, *(folder / name for name in OFFICIAL_FOLDERS)]


def _databases(folder: Path) -> Path:
    beside = (parent / name for parent in folder.absolute().parents[:2] for name in OFFICIAL_FOLDERS)
    if found := next(
        (each / "database" for each in (*_holders(folder), *beside) if (each / "database").is_dir()), None
    ):
        return found
    raise InputError(
        f"Spider's `database` folder is neither in {folder} nor in a `spider_data` or `spider` folder beside it."
    )
