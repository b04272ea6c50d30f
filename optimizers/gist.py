"""`gist`: compile gisting on its own, over single pages.

A stored memory hides gisting from a trace, and each new gisting prompt would read every document again. So this runs
first, and every other optimizer leaves the reading stages as they are.
"""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

from sourcewise.core.progress import progress
from sourcewise.core.text import clip, count_words
from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.halting import judging_candidates
from sourcewise.lm.module import stage_in
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.gist_pages import GistPage, gist_pages
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.optimizers.locating import with_passages
from sourcewise.optimizers.noise import is_clear_gain
from sourcewise.programs.base import Program
from sourcewise.programs.readagent.gisting import Gister
from sourcewise.programs.readagent.settings import TokenLimits
from sourcewise.scoring.finding import documents_of
from sourcewise.signatures.readagent import ProposeGisting
from sourcewise.sources.documents.splitting import chunks

PAGES_JUDGED = 10
FEWEST_PAGES_JUDGED = 3
"""On fewer, no gain could be more than noise."""
PAGES_FOR_DEMOS = 4
MOST_CALLS_A_PAGE = 6
EXCERPT_WORDS = 90
MISSES_SHOWN = 4
LONGEST_MISS = 200
INSTRUCTION_WORDS = 50
AS_IT_WAS = "the prompt as it was"


@dataclass(frozen=True)
class Sample:
    """The teacher's gist of an excerpt, as a demonstration, with its score and the questions that it fails."""

    demo: dict[str, Any]
    score: float
    unanswered: list[str]


class TuneGists(Optimizer):
    """Tries the gisting prompt with demonstrations, and a new instruction. It keeps one that is clearly better."""

    needs_a_metric = False

    @judging_candidates()
    def _optimize(self, program: Program, job: Job) -> tuple[Program, str]:
        compiled = program.deepcopy()
        gisters = [module for _, module in compiled.named_sub_modules(Gister)]
        if not gisters or not any(documents_of(example) for example in job.trainset):
            raise UnsuitedError(f"The {program.name} program makes no gists of these sources. `gist` is for readagent.")
        gister = gisters[0]
        limits = TokenLimits.of(gister.settings)
        page_words = min(gister.settings.max_words, limits.page // 2)
        most_pages = min(PAGES_JUDGED + PAGES_FOR_DEMOS, job.calls // MOST_CALLS_A_PAGE)
        pages = gist_pages(job.trainset, page_words, most_pages)
        if len(pages) < most_pages:
            pages = gist_pages(with_passages(job.trainset, job, most_pages), page_words, most_pages)
        if len(pages) <= FEWEST_PAGES_JUDGED:
            return compiled, "too few pages hold a training answer, or too few calls are allowed, to judge gisting"
        demo_count = min(PAGES_FOR_DEMOS, len(pages) // 2, len(pages) - FEWEST_PAGES_JUDGED)
        demo_pages = pages[:demo_count]
        judged_pages = pages[demo_count:]

        with job.teaching():
            samples = [_sample(gister, limits, page) for page in demo_pages]
            samples.sort(key=lambda sample: -sample.score)
            instruction = _propose_instruction(gister, samples)
        candidates = _candidates(gister, samples, instruction)
        scores = _score_candidates(candidates, limits, judged_pages)

        tried = ", ".join(f"{name} {fmean(page_scores):.1%}" for name, page_scores in scores.items())
        summary = f"on {len(judged_pages)} pages, answers kept times brevity: {tried}."
        if not instruction:
            summary += " The proposed instruction was discarded, as cut off or unusable."
        best = max(scores, key=lambda name: fmean(scores[name]))
        if not is_clear_gain(scores[AS_IT_WAS], scores[best]):
            return compiled, f"{summary} No gain is more than noise, so nothing was changed"
        winner = stage_in(candidates[best].shorten)
        stage = stage_in(gister.shorten)
        stage.signature = winner.signature
        stage.demos = winner.demos
        return compiled, f"{summary} Chose {best}"


def _sample(gister: Gister, limits: TokenLimits, page: GistPage) -> Sample:
    """Gist the stretch of the page that holds most of its answers."""
    stretches = [GistPage(stretch, page.needs) for stretch in chunks(page.passage, EXCERPT_WORDS)]
    excerpt = max(stretches, key=lambda stretch: stretch.kept(stretch.text))
    gist, is_stand_in = gister(excerpt.text, limits)
    return Sample(
        demo={"excerpt": excerpt.text, "most_words": count_words(gist), "gist": gist},
        score=0.0 if is_stand_in else excerpt.score(gist),
        unanswered=list(page.needs) if excerpt.kept(gist) < 1 else [],
    )


def _propose_instruction(gister: Gister, samples: list[Sample]) -> str:
    """Return a new instruction, or nothing. The proposer sees questions but no answers, which it could only leak."""
    unanswered = [clip(question, LONGEST_MISS) for sample in samples for question in sample.unanswered]
    with passing_over_a_failed_call():
        proposal = Stage(ProposeGisting)(
            instruction=stage_in(gister.shorten).signature.instructions,
            questions_left_unanswered=unanswered[:MISSES_SHOWN],
            most_words=INSTRUCTION_WORDS,
        )
        return str(proposal.better_instruction)
    return ""


def _candidates(gister: Gister, samples: list[Sample], instruction: str) -> dict[str, Gister]:
    """Return the gister and its changed copies, by the names that the summary gives them."""
    candidates = {AS_IT_WAS: gister}
    demos = [sample.demo for sample in samples if sample.score][: stage_in(gister.shorten).k]
    if demos:
        with_demos = gister.deepcopy()
        stage_in(with_demos.shorten).demos = demos
        candidates["demonstrations"] = with_demos
    if instruction:
        reworded = gister.deepcopy()
        stage = stage_in(reworded.shorten)
        stage.signature = stage.signature.with_instructions(instruction)
        candidates["a new instruction"] = reworded
    return candidates


def _score_candidates(
    candidates: dict[str, Gister], limits: TokenLimits, pages: list[GistPage]
) -> dict[str, list[float]]:
    """Return each one's scores. One that fails on most pages scores 0: the words that stand in are not its work."""
    page_scores: dict[str, list[float]] = {name: [] for name in candidates}
    failures = dict.fromkeys(candidates, 0)
    with progress("Trying gisting prompts", len(pages)) as advance:
        for page in pages:
            # Every candidate takes its turn while the server holds the page.
            for name, candidate in candidates.items():
                gist, is_stand_in = candidate(page.text, limits)
                page_scores[name].append(page.score(gist))
                if is_stand_in:
                    failures[name] += 1
            advance()
    for name in candidates:
        if failures[name] > len(pages) / 2:
            page_scores[name] = [0.0] * len(pages)
    return page_scores
