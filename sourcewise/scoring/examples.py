"""Reading a `dspy.Example`, whether one of our loaders made it or a user did, and any module's prediction."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.source import Source
from sourcewise.sources.opening import open_sources
from sourcewise.sources.sql.guard import QueryError, Result
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps.running import Run, run_without_traps


class GoldQueryError(InputError):
    """A gold query does not run. If it ran when the questions were checked, no program is to blame."""

    is_outage = True


@dataclass(frozen=True)
class Case:
    """A labelled question with its source open."""

    source: Source
    question: str
    answers: list[str]
    sql: str
    choices: list[str]
    example: Any


def case_of(example: Any) -> Case:
    """Return an example with its first source open."""
    return Case(
        open_sources(example["source"])[0],
        example["question"].strip(),
        gold_of(example),
        example.get("sql") or "",
        example.get("choices") or [],
        example,
    )


def gold_of(example: Any) -> list[str]:
    """Return the gold answer as it is stated, as one flat list of texts."""
    return as_texts(example.get("answer"))


def is_official(example: Any) -> bool:
    """Return whether the question is a benchmark's, and so is scored by the published rules."""
    return bool(example.get("official"))


def is_ambiguous(prediction: Any) -> bool:
    """Return whether the prediction lists what the answer could be, and so gives none."""
    return bool(prediction.get("status") == "ambiguous")


def predicted_values(prediction: Any) -> list[Any]:
    """Return the values or rows of our answers, or the `answer` of any other module's prediction."""
    if is_ambiguous(prediction):
        return []
    return as_list(prediction.get("values", prediction.get("answer")))


def predicted_by(prediction: Any) -> list[str]:
    """Return the prediction's values, as one flat list of texts."""
    return as_texts(predicted_values(prediction))


def predicted_sql(prediction: Any, *, as_written: bool = False) -> str:
    """Return the query behind one of our answers, or the `sql` or `answer` of any other module's prediction."""
    if "evidence" not in prediction:
        return " ".join(as_texts(prediction.get("sql", prediction.get("answer"))))
    for item in prediction["evidence"]:
        if isinstance(item, QueryEvidence):
            return item.as_written if as_written else item.sql
    return ""


def is_scored_by_sql(example: Any) -> bool:
    """Return whether a gold query is the question's only label."""
    return bool(example.get("sql")) and not gold_of(example)


def as_list(value: Any) -> list[Any]:
    """Return a list or tuple as a list, one value as a list of one, and None as an empty list."""
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def as_texts(value: Any) -> list[str]:
    """Return a value, a list, or a list of rows, as one flat list."""
    if isinstance(value, list | tuple):
        return [text for item in value for text in as_texts(item)]
    return [] if value is None else [str(value)]


def gold_values(example: Any) -> list[str]:
    """Return the gold answers, which a question that has only gold SQL gets by running it."""
    if is_scored_by_sql(example):
        return as_texts(gold_result(example).rows)
    return gold_of(example)


def gold_result(example: Any) -> Result:
    """Return the result of the gold query: a benchmark's as it is written, and a user's as the product would run it."""
    return gold_run(example).result


def gold_run(example: Any) -> Run:
    """Run the gold query, and return the result with the query that gave it."""
    source = tabular_source(example)
    sql = example["sql"]
    try:
        if is_official(example):
            return Run(sql, sql, source.guard.run(sql))
        return run_without_traps(source, sql)
    except QueryError as error:
        raise GoldQueryError(f"The gold SQL of {example['question']!r} does not run. {error}") from None


def tabular_source(example: Any) -> Tabular:
    """Return the table or database that a question's gold query runs on."""
    source = open_sources(example["source"])[0]
    if not isinstance(source, Tabular):
        raise InputError(f"{example['question']!r} has gold SQL, but {source.name} is a {source.kind}.")
    return source


def check_gold_sql(examples: Iterable[Any]) -> None:
    """Refuse gold SQL that does not run now, before any call is paid for."""
    for example in filter(is_scored_by_sql, examples):
        gold_result(example)
