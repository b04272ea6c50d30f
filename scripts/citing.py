"""How many of a run's right answers cite a passage that holds the answer. No model is called.

Usage: python scripts/citing.py RESULTS.jsonl    (from `sourcewise eval --out`)
"""

import json
import sys
from pathlib import Path

from sourcewise.scoring.finding import LEAST_COVERAGE
from sourcewise.sources.documents.support import answer_terms, terms

LEAST_F1 = 0.5


def holds(evidence: str, question: str, gold: str) -> bool:
    """Tell whether some evidence has enough of a gold answer's words."""
    wanted = answer_terms(gold, question)
    return bool(wanted) and len(wanted & terms(evidence)) >= LEAST_COVERAGE * len(wanted)


def main(path: Path) -> None:
    """Count the right answers in a file of results, those that cite well, and those with a warning."""
    right = 0
    held = 0
    warned = 0
    for line in path.read_text(encoding="utf-8").splitlines():
        result = json.loads(line)
        if result["scores"].get("token_f1", 0) < LEAST_F1:
            continue
        right += 1
        cited = " ".join(item["text"] for item in result["details"]["evidence"])
        if any(holds(cited, result["question"], gold) for gold in result["gold"]):
            held += 1
        if result["details"].get("warnings"):
            warned += 1
    print(f"Of {right} right answers, {held} cite a passage that holds a gold answer, and {warned} have a warning")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
