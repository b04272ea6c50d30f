"""Searching for a query that reproduces a training answer."""

from contextlib import suppress

from sourcewise.optimizers.labels.candidates import Candidate, CandidateQueries
from sourcewise.optimizers.labels.targets import Target
from sourcewise.scoring.denotation import meanings
from sourcewise.sources.sql.checks import is_tied
from sourcewise.sources.sql.guard import QueryError
from sourcewise.sources.sql.linearise import by_relevance
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.sql.traps import run_without_traps

MOST_TABLES_SEARCHED = 3
MOST_QUERIES_TRIED = 100
MOST_RUN_WITHOUT_TRAPS = 3
# How far below the best candidate's score a match may be. The commoner the answer, the likelier that it is luck.
MARGIN = 2.3
MARGIN_FOR_A_COMMON_ANSWER = 1.5
MARGIN_FOR_A_GUESS = 0.25


def find_query(source: Tabular, question: str, answers: list[str]) -> str | None:
    """Return the query that best accounts for the question and gives the answers; None if the match may be luck.

    It may be luck if it leaves out much that another query accounts for, if a tie decides it, or if the question
    names no measure and several would do.
    """
    if not meanings(answers):
        return None
    target = Target(answers)
    for table in by_relevance(source.tables, question)[:MOST_TABLES_SEARCHED]:
        with suppress(QueryError):
            candidates = _likely(CandidateQueries(source, table, question, target).ranked(), target)
            for place, candidate in enumerate(candidates):
                if _gives(source, candidate, target):
                    return None if _is_luck(source, candidate, candidates, target) else candidate.sql
                if place < MOST_RUN_WITHOUT_TRAPS and _gives_without_traps(source, candidate, target):
                    return candidate.sql
    return None


def _likely(ranked: list[Candidate], target: Target) -> list[Candidate]:
    """Return the candidates that account for nearly as much of the question as the best does."""
    margin = MARGIN_FOR_A_COMMON_ANSWER if target.is_common else MARGIN
    if target.is_yes_or_no:
        margin = 0
    likely = []
    for candidate in ranked[:MOST_QUERIES_TRIED]:
        shortfall = ranked[0].score - candidate.score
        is_a_wild_guess = candidate.is_ranking and candidate.guessed_measure and shortfall > MARGIN_FOR_A_GUESS
        if shortfall <= margin and not is_a_wild_guess:
            likely.append(candidate)
    return likely


def _gives(source: Tabular, candidate: Candidate, target: Target) -> bool:
    try:
        return target.is_given_by(source.guard.fetch(candidate.sql))
    except QueryError:
        return False


def _gives_without_traps(source: Tabular, candidate: Candidate, target: Target) -> bool:
    """Tell whether a ranking gives the answer as a model's query is run: with its ties kept, and empty values last."""
    if not candidate.is_ranking or candidate.guessed_measure:
        return False
    try:
        run = run_without_traps(source, candidate.sql)
    except QueryError:
        return False
    return bool(run.steps) and target.is_given_by(run.result)


def _is_luck(source: Tabular, match: Candidate, candidates: list[Candidate], target: Target) -> bool:
    if match.is_ranking and is_tied(source, match.sql, 1):
        return not _gives_without_traps(source, match, target)
    return _has_a_rival(source, match, candidates, target)


def _has_a_rival(source: Tabular, match: Candidate, candidates: list[Candidate], target: Target) -> bool:
    """Tell whether the match guesses its measure, and another guess is as good."""
    if not match.guessed_measure:
        return False
    rivals = [other for other in candidates if other.guessed_measure not in ("", match.guessed_measure)]
    return any(rival.score == match.score and _gives(source, rival, target) for rival in rivals)
