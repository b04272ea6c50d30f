"""Choosing among the relation paths that lead to a question's answers, by the votes of questions worded alike."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sourcewise.core.text import fold, stems
from sourcewise.lm.similarity import SimilarityIndex
from sourcewise.questions.derivations import Derivation
from sourcewise.sources.graph.walk import Walk

NEIGHBOURS = 30
MOST_VOTING_WORDINGS = 4000
VOTING_ROUNDS = 4
COST_OF_A_HOP = 0.5
WORTH_OF_A_WORD = 4.0
LEAST_SUPPORT = 0.001
SIMILARITY_EXPONENT = 4
"""A high one leaves a say only to the nearest wordings."""
FREQUENCY_EXPONENT = 0.9
"""Just under 1: a common wording is surer of its path, but must not drown out its rarer neighbours."""

Weights = dict[str, float]
"""A weight for each path."""


class _Ballot:
    """One question's belief in each of its paths."""

    def __init__(self, wording: str, derivations: dict[str, Derivation]) -> None:
        self.wording = fold(wording)
        asked = stems(wording)
        self._prior: Weights = {}
        self._boost: Weights = {}
        for path, (walk, _) in derivations.items():
            self._prior[path] = LEAST_SUPPORT * COST_OF_A_HOP ** len(walk.hops)
            self._boost[path] = WORTH_OF_A_WORD ** _word_score(asked, walk)
        self.beliefs: Weights = {}
        self.update({})

    def update(self, support: Weights) -> None:
        """Set the beliefs from the support that each path has among questions worded alike."""
        weights = {path: (support.get(path, 0) + prior) * self._boost[path] for path, prior in self._prior.items()}
        total = sum(weights.values())
        self.beliefs = {path: weight / total for path, weight in weights.items()}

    def best_path(self) -> str:
        """Return the path that it believes in most."""
        return max(self.beliefs, key=lambda path: self.beliefs[path])


def vote_on_paths(questions: Sequence[tuple[str, dict[str, Derivation]]]) -> list[str]:
    """Return one path for each question, which is given as its wording and its derivations by path.

    Several paths often give the same answers by chance, as when a film's director also wrote it. Questions that are
    worded alike mean the same path, so they vote. Relations that the question names count for more, and
    with no other help the shortest path wins.
    """
    ballots = [_Ballot(wording, derivations) for wording, derivations in questions]
    neighbours = _neighbours(ballots)
    for _ in range(VOTING_ROUNDS):
        votes = _votes(ballots)
        support = {wording: _support(nearby, votes) for wording, nearby in neighbours.items()}
        for ballot in ballots:
            ballot.update(support.get(ballot.wording, {}))
    return [ballot.best_path() for ballot in ballots]


def _neighbours(ballots: list[_Ballot]) -> dict[str, dict[str, float]]:
    """Return, for each wording with a choice of paths, the wordings that vote on it and the weight of each."""
    # Only the commonest wordings vote on the others, which keeps the work linear in the number of questions.
    frequencies = Counter(ballot.wording for ballot in ballots)
    voters = [wording for wording, _ in frequencies.most_common(MOST_VOTING_WORDINGS)]
    index = SimilarityIndex(voters)
    undecided = {ballot.wording for ballot in ballots if len(ballot.beliefs) > 1}
    neighbours = {}
    for wording in undecided:
        nearest = index.nearest(wording, NEIGHBOURS)
        neighbours[wording] = {voters[position]: similarity**SIMILARITY_EXPONENT for position, similarity in nearest}
        neighbours[wording][wording] = 1.0
    return neighbours


def _votes(ballots: list[_Ballot]) -> dict[str, Weights]:
    """Return each wording's vote for each path, pooled over the questions that have that wording."""
    frequencies = Counter(ballot.wording for ballot in ballots)
    votes: dict[str, Weights] = defaultdict(lambda: defaultdict(float))
    for ballot in ballots:
        for path, belief in ballot.beliefs.items():
            votes[ballot.wording][path] += belief / frequencies[ballot.wording] ** FREQUENCY_EXPONENT
    return votes


def _support(neighbours: dict[str, float], votes: dict[str, Weights]) -> Weights:
    """Return the weighted sum of the neighbours' votes for each path."""
    support: Weights = defaultdict(float)
    for wording, weight in neighbours.items():
        for path, vote in votes[wording].items():
            support[path] += weight * vote
    return support


def _word_score(asked: set[str], walk: Walk) -> int:
    """Return how many of the walk's relations share a word with the question, less those that do not."""
    relations = {step.relation for hop in walk.hops for step in hop}
    named = {relation for relation in relations if asked & stems(relation)}
    return len(named) - len(relations - named)
