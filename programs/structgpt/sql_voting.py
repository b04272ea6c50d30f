"""A vote on a doubtful query: further queries, and any readings of the table, vote by their results."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from sourcewise.core.answer import Answer
from sourcewise.core.text import one_line
from sourcewise.programs.queries import values_of
from sourcewise.programs.voting import SURE_ABOVE, further_samples, is_worth_sampling, majority, weighed
from sourcewise.scoring.denotation import meaning
from sourcewise.scoring.examples import as_texts
from sourcewise.sources.sql.traps import Run

MOST_CELLS_COMPARED = 500

SecondOpinions = Callable[[], Sequence[Answer]]
"""Answers the question in another way than by a query. One that is `unsupported` can only back a query's result."""


@dataclass(frozen=True)
class Attempt:
    """A query as the model wrote it, and its run or its error. With no query and no error, the model declined."""

    sql: str
    caveat: str = ""
    run: Run | None = None
    is_mended: bool = False
    error: str = ""


def elected(write: Callable[[], Attempt], second_opinions: SecondOpinions | None) -> tuple[Attempt | None, Answer]:
    """Write a query, and in doubt several. Return the attempt that won, or None if an opinion did, and its ballot.

    The ballot holds the result, the certainty and the step that tells of a vote.
    """

    def ballot() -> Answer:
        attempt = write()
        cast = Answer.of(values_of(attempt.run.result) if attempt.run else [])
        cast.attempt = attempt
        return cast

    first = weighed(ballot)
    if not is_worth_sampling(first, 1.0 if first.attempt.error else SURE_ABOVE):
        return first.attempt, first

    queries = [first, *further_samples(ballot)]
    valid = [cast for cast in queries if "attempt" in cast and not cast.attempt.error]
    results = {_cells(cast) for cast in valid}
    opinions = second_opinions() if second_opinions else []
    valid += [cast for cast in opinions if not cast.unsupported or _cells(cast) in results]
    if not valid:
        return first.attempt, first
    valid = _without_chance_agreement(valid)
    if first.attempt.error:  # only the first attempt's "not found" may stand against a result
        valid = [cast for cast in valid if cast.values] or valid
    winner = majority(valid, key=_cells, abstained=len(queries) + len(opinions) - len(valid))
    # How sure the model was at first says more than how likely it found a sample.
    votes = winner.certainty
    winner.certainty = replace(first.certainty, votes=votes.votes, voters=votes.voters)
    return winner.get("attempt"), winner


def copy_added_outputs(ballot: Answer, answer: Answer) -> None:
    """Give the answer the outputs that a user has added to the stage: the winner's, and not the last sample's."""
    for name, value in ballot.items():
        if name not in answer and name != "attempt":
            answer[name] = value


def _without_chance_agreement(ballots: list[Answer]) -> list[Answer]:
    """Drop the ballots that found nothing, unless one such query was written as often as any result was found.

    Wrong queries of every kind find nothing, so together they would outvote a right one.
    """
    found = [ballot for ballot in ballots if ballot.values]
    results = Counter(map(_cells, found))
    empty_queries = Counter(one_line(ballot.attempt.sql) for ballot in ballots if not ballot.values)
    if max(results.values(), default=0) > max(empty_queries.values(), default=0):
        return found
    return ballots


def _cells(answer: Answer) -> Hashable:
    """Return what two results must share to agree: their cells, in any order and however a number is written."""
    cells = sorted(as_texts(answer.values))
    return len(cells), frozenset(Counter(map(meaning, cells[:MOST_CELLS_COMPARED])).items())
