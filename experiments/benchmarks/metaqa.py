"""MetaQA: questions of one to three hops over a graph of films."""

from collections import defaultdict
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.core.files import check_readable
from sourcewise.experiments.benchmarks.files import roles
from sourcewise.questions.question import Collection, Question
from sourcewise.sources.encoding import lines_of


def load_metaqa(folder: Path) -> Collection:
    """Load the questions of each number of hops, which is their group."""
    graph = folder / "kb.txt"
    check_readable(graph)
    splits = defaultdict(list)
    for hops in ("1-hop", "2-hop", "3-hop"):
        for split in ("train", "dev", "test"):
            path = folder / hops / "vanilla" / f"qa_{split}.txt"
            if not path.exists():
                continue
            for number, line in enumerate(lines_of(path, "utf-8"), 1):
                question, _, answers = line.strip().partition("\t")
                if question and not answers:
                    raise InputError(f"{path}, line {number}: expected a question, a tab, and answers joined by |.")
                if question:
                    # The brackets give the entity away; the program has to find it.
                    plain = question.replace("[", "").replace("]", "")
                    splits[split].append(Question(plain, answers.split("|"), [str(graph)], group=hops))
    return Collection(
        splits,
        roles(splits, val="dev", test="test"),
        ["hits@1", "f1", "lenient_hits@1"],
        files=list(folder.glob("*-hop/*/qa_*.txt")),
    )
