"""How often the linker finds a benchmark's topic entity from the question's own words. No model is used.

python scripts/linking.py DATA_FOLDER
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import sourcewise
from sourcewise.sources.graph.graph import Graph
from sourcewise.sources.graph.linking import link


def report(name: str, graph: object, cases: list[tuple[str, set[str]]]) -> None:
    """Print how the cases were linked. Each is a question, and the names or ids of its topic entity."""
    assert isinstance(graph, Graph)
    outcomes: Counter[str] = Counter()
    for question, topics in cases:
        found = link(graph, question)
        if not found:
            outcomes["not found"] += 1
            continue
        nodes = [graph.index.node(node) for node in found.nodes]
        if not any((node.key or node.label) in topics for node in nodes):
            outcomes["wrong"] += 1
        elif found.candidates:
            outcomes["ambiguous, among the candidates"] += 1
        else:
            outcomes["right"] += 1
    shares = "; ".join(f"{outcome} {count} ({count / len(cases):.1%})" for outcome, count in outcomes.most_common())
    print(f"{name}, {len(cases):,} questions: {shares}")


def main(data: Path) -> None:
    """Report on the test questions of MetaQA and WebQSP."""
    cases = []
    for path in sorted(data.glob("metaqa/*/vanilla/qa_test.txt")):
        for line in path.read_text().splitlines():
            question = line.partition("\t")[0]
            topics = set(re.findall(r"\[(.*)\]", question))
            cases.append((re.sub(r"[\[\]]", "", question), topics))
    report("MetaQA test", sourcewise.open_source(data / "metaqa/kb.txt"), cases)

    answerable = set((data / "webqsp/freebase/answerable_ids.txt").read_text().split())
    records = json.loads((data / "webqsp/data/WebQSP.test.json").read_text())["Questions"]
    cases = [
        (record["RawQuestion"], {parse["TopicEntityMid"] for parse in record["Parses"]})
        for record in records
        if record["QuestionId"] in answerable
    ]
    report("WebQSP answerable", sourcewise.load_dataset(f"webqsp:{data / 'webqsp'}").examples(limit=1)[0].source, cases)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
