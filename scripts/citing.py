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
    wanted = answer_terms(gold, question)
    return len(wanted & terms(evidence)) >= LEAST_COVERAGE * len(wanted) > 0


if __name__ == "__main__":
    results = map(json.loads, Path(sys.argv[1]).read_text(encoding="utf-8").splitlines())
    right = [each for each in results if each["scores"].get("token_f1", 0) >= LEAST_F1]
    cited = [" ".join(item["text"] for item in each["details"]["evidence"]) for each in right]
    held = sum(
        any(holds(text, each["question"], gold) for gold in each["gold"])
        for each, text in zip(right, cited, strict=True)
    )
    warned = sum(bool(each["details"].get("warnings")) for each in right)
    print(f"Of {len(right)} right answers, {held} cite a passage that holds a gold answer, and {warned} have a warning")
