"""WebQuestionsSP, over an extract of Freebase in `freebase/triples.tsv` and `freebase/names.tsv`."""

from functools import partial
from pathlib import Path
from typing import Any

from sourcewise.experiments.benchmarks.files import present, read_json
from sourcewise.questions.question import Collection, Question
from sourcewise.sources.opening import open_source


def load_webqsp(folder: Path, *, give_entity: bool = True) -> Collection:
    """Load the questions. The paper marks each one's topic entity; without `give_entity`, it has to be linked."""
    graph = str(folder / "freebase" / "triples.tsv")
    files = present(folder, {"train": "data/WebQSP.train.json", "test": "data/WebQSP.test.json"})
    splits = {}
    for split, path in files.items():
        splits[split] = [_question(record, graph, give_entity) for record in read_json(path)["Questions"]]
    opener = partial(open_source, kind="graph", separator="\t", names=str(folder / "freebase" / "names.tsv"))
    return Collection(
        splits,
        {},
        ["hits@1", "f1", "lenient_hits@1"],
        opener,
        files=[*folder.glob("data/WebQSP.*.json"), folder / "freebase" / "names.tsv"],
    )


def _wording(record: dict[str, Any], give_entity: bool) -> str:
    """Return the question, with its topic entity marked as `[mention](id)` if that is to be given."""
    question: str = record["RawQuestion"]
    parse = next((parse for parse in record["Parses"] if parse.get("TopicEntityMid")), None)
    if parse is None or not give_entity:
        return question
    mention = parse.get("PotentialTopicEntityMention")
    if not mention or mention not in question:
        mention = parse.get("TopicEntityName") or parse["TopicEntityMid"]
        question = f"{question} {mention}"
    return question.replace(mention, f"[{mention}]({parse['TopicEntityMid']})", 1)


def _question(record: dict[str, Any], graph: str, give_entity: bool) -> Question:
    parses = []
    for parse in record["Parses"]:
        parses.append([answer.get("EntityName") or answer["AnswerArgument"] for answer in parse["Answers"]])
    answers = list(dict.fromkeys(answer for parse in parses for answer in parse))
    return Question(_wording(record, give_entity), answers, [graph], id=record["QuestionId"], alternatives=parses)
