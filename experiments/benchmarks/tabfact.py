"""TabFact: statements that a table entails or refutes."""

from pathlib import Path

from sourcewise.core.source import Source
from sourcewise.experiments.benchmarks.files import present, read_json, read_rows, roles
from sourcewise.questions.question import Collection, Question
from sourcewise.sources.tables.importing import open_rows


def load_tabfact(folder: Path) -> Collection:
    """Load each statement as a question whose choices are `true` and `false`."""
    files = present(folder, {split: f"tokenized_data/{split}_examples.json" for split in ("train", "val", "test")})
    splits: dict[str, list[Question]] = {split: [] for split in files}
    captions = {}
    for split, path in files.items():
        for table, (statements, labels, caption) in read_json(path).items():
            source = str(folder / "data" / "all_csv" / table)
            captions[source] = caption
            for statement, label in zip(statements, labels, strict=True):
                splits[split].append(
                    Question(statement, ["true" if label else "false"], [source], choices=["true", "false"])
                )
    small = folder / "data" / "small_test_id.json"
    if small.exists():
        tables = set(read_json(small))
        test = splits.get("test", ())
        splits["small_test"] = [question for question in test if Path(question.source[0]).name in tables]

    def open_table(name: str) -> Source:
        return open_rows(Path(name).name, read_rows(Path(name), "#"), captions[name])

    return Collection(
        splits, roles(splits, val="val", test="test"), ["accuracy"], open_table, files=[*files.values(), small]
    )
