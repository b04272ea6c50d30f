"""`gist`: compile gisting on its own, over single pages.

A stored memory hides gisting from a trace, and each new gisting prompt would read every document again. So this runs
first, and every other optimizer leaves the reading stages as they are.
"""

from statistics import fmean

from sourcewise.core.progress import progress
from sourcewise.core.text import clip, count_words
from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.halting import judging_candidates
from sourcewise.lm.parts import stage_in
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.gist_pages import GistPage, gist_pages
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.programs.base import Program
from sourcewise.programs.readagent.gisting import Gister
from sourcewise.programs.readagent.settings import Room
from sourcewise.scoring.finding import documents_of
from sourcewise.signatures.readagent import ProposeGisting
from sourcewise.sources.documents.splitting import chunks, shown

PAGES_JUDGED = 10
PAGES_FOR_DEMOS = 4
MOST_CALLS_A_PAGE = 6
EXCERPT_WORDS = 90
MISSES_SHOWN = 4
INSTRUCTION_WORDS = 50


class TuneGists(Optimizer):
    """Keeps the best of the gisting prompt, that with demonstrations, and a new instruction."""

    needs_a_metric = False

    @judging_candidates()
    def __call__(self, program: Program, job: Job) -> tuple[Program, str]:
        compiled = program.deepcopy()
        gisters = [module for _, module in compiled.named_sub_modules(Gister)]
        if not gisters or not any(map(documents_of, job.trainset)):
            raise UnsuitedError(f"The {program.name} program makes no gists of these sources. `gist` is for readagent.")
        gister, room = gisters[0], Room.of(gisters[0].settings)
        page_words = min(gister.settings.max_words, room.page // 2)
        pages = gist_pages(
            job.trainset, page_words, min(PAGES_JUDGED + PAGES_FOR_DEMOS, job.calls // MOST_CALLS_A_PAGE)
        )
        if len(pages) < 2:
            return compiled, "too few pages hold a training answer, or too few calls are allowed, to judge gisting"
        for_demos = min(PAGES_FOR_DEMOS, len(pages) // 2)
        taught, judged = pages[:for_demos], pages[for_demos:]
        with job.teaching():
            written = _demos(gister, room, taught)
            instruction = _proposal(gister, written)
        candidates = {"the prompt as it was": gister}
        if demos := [demo for score, _, demo in written if score][: stage_in(gister.shorten).k]:
            candidates["demonstrations"] = gister.deepcopy()
            stage_in(candidates["demonstrations"].shorten).demos = demos
        if instruction:
            candidates["a new instruction"] = gister.deepcopy()
            stage = stage_in(candidates["a new instruction"].shorten)
            stage.signature = stage.signature.with_instructions(instruction)
        scores = _scores(candidates, room, judged)
        best = max(scores, key=scores.__getitem__)
        stage, won = stage_in(gister.shorten), stage_in(candidates[best].shorten)
        stage.signature, stage.demos = won.signature, won.demos
        tried = ", ".join(f"{name} {score:.1%}" for name, score in scores.items())
        return compiled, f"on {len(judged)} pages, answers kept times brevity: {tried}. Chose {best}"


def _demos(gister: Gister, room: Room, pages: list[GistPage]) -> list[tuple[float, list[str], dict[str, object]]]:
    """A gist of the stretch around each page's answer, with its score and the questions it fails; the best first."""
    found: list[tuple[float, list[str], dict[str, object]]] = []
    for page in pages:
        stretches = [GistPage(stretch, page.needs) for stretch in chunks(page.passage, EXCERPT_WORDS)]
        excerpt = max(stretches, key=lambda stretch: stretch.kept(stretch.text))
        short = gister(excerpt.text, room)
        score = 0.0 if short.is_stand_in else excerpt.score(short.gist)
        demo = {"excerpt": shown(excerpt.passage), "most_words": count_words(short.gist), "gist": short.gist}
        found.append((score, list(page.needs) if excerpt.kept(short.gist) < 1 else [], demo))
    return sorted(found, key=lambda each: -each[0])


def _proposal(gister: Gister, written: list[tuple[float, list[str], dict[str, object]]]) -> str:
    """The proposer sees questions but no answers, which it could only leak."""
    missed = [clip(question, 200) for _, questions, _ in written for question in questions][:MISSES_SHOWN]
    with passing_over_a_failed_call():
        inputs = {"instruction": stage_in(gister.shorten).signature.instructions, "questions_left_unanswered": missed}
        return str(Stage(ProposeGisting)(**inputs, most_words=INSTRUCTION_WORDS).better_instruction)
    return ""


def _scores(candidates: dict[str, Gister], room: Room, pages: list[GistPage]) -> dict[str, float]:
    """A prompt that fails on most pages scores 0: the opening words that stand in are not its work."""
    scores: dict[str, list[float]] = {name: [] for name in candidates}
    failures = dict.fromkeys(candidates, 0)
    with progress("Trying gisting prompts", len(pages)) as advance:
        for page in pages:  # every candidate in turn, while the server holds the page
            for name, candidate in candidates.items():
                short = candidate(page.text, room)
                failures[name] += short.is_stand_in
                scores[name].append(page.score(short.gist))
            advance()
    return {name: 0.0 if 2 * failures[name] > len(pages) else fmean(found) for name, found in scores.items()}
