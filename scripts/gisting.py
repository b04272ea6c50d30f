"""A compiled gisting prompt against the zero-shot one, on pages that hold the answers to test questions.

Usage: python scripts/gisting.py DATA COMPILED.json [PAGES]
"""

import random
import sys
from statistics import fmean

import sourcewise
from sourcewise.core.text import count_words
from sourcewise.lm.metering import metered
from sourcewise.optimizers.gist_pages import gist_pages
from sourcewise.programs.readagent.settings import TokenLimits
from sourcewise.scoring.statistics import paired_interval


def main(data: str, compiled: str, count: str = "20") -> None:
    """Gist `count` pages with each prompt, and print their scores and the difference."""
    programs = {"zero-shot": sourcewise.load_program("readagent"), "compiled": sourcewise.load_program(compiled)}
    examples = sourcewise.load_dataset(data).examples("test")
    random.Random(0).shuffle(examples)
    pages = gist_pages(examples, programs["compiled"].settings.max_words, int(count))
    results: dict[str, list[tuple[float, ...]]] = {name: [] for name in programs}
    for page in pages:
        for name, program in programs.items():
            with metered() as meter:
                gist = program.document.gist(page.text, TokenLimits.of(program.settings)).gist
            tokens = meter.usage.tokens
            results[name].append((page.score(gist), page.kept(gist), count_words(gist), tokens))
    for name, rows in results.items():
        score, kept, words, tokens = map(fmean, zip(*rows, strict=True))
        print(f"{name}: score {score:.1%}, answer words kept {kept:.1%}, {words:.0f} words, {tokens:.0f} tokens a page")
    changes = [after[0] - before[0] for before, after in zip(*results.values(), strict=True)]
    low, high = paired_interval(changes)
    print(f"compiled - zero-shot on {len(pages)} pages: {fmean(changes):+.1%} ({low:+.1%} to {high:+.1%})")


if __name__ == "__main__":
    main(*sys.argv[1:])
