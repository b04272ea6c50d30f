"""Choosing among the relation paths that lead to a question's answers, by the votes of questions worded alike."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sourcewise.core.text import fold, stems
from sourcewise.lm.similarity import SimilarityIndex
from sourcewise.sources.graph.walk import Walk

NEIGHBOURS = 30
MOST_VOTING_WORDINGS = 4000
VOTING_ROUNDS = 4
COST_OF_A_HOP = 0.5
WORTH_OF_A_WORD = 4.0
LEAST_SUPPORT = 0.001

Weights = dict[str, float]
"""A weight for each path."""


def agree(questions: Sequence[tuple[str, dict[str, Walk]]]) -> list[Walk]:
    """Choose one walk for each wording, from its walks by their paths.

    Several paths often give the same answers by chance, as when a film's director also wrote it. Questions that are
    worded alike mean the same path, so they vote. Relations that the question names count for more, and
    with no other help the shortest path wins.
    """
    ballots = [_Ballot(wording, walks) for wording, walks in questions]
    # Only the commonest wordings vote on the others, which keeps the work linear in the number of questions.
    voters = [wording for wording, _ in Counter(each.wording for each in ballots).most_common(MOST_VOTING_WORDINGS)]
    index, neighbours = SimilarityIndex(voters), {}
    for wording in {each.wording for each in ballots if len(each.walks) > 1}:
        near = {voters[position]: similarity**4 for position, similarity in index.nearest(wording, NEIGHBOURS)}
        neighbours[wording] = {**near, wording: 1.0}
    for _ in range(VOTING_ROUNDS):
        votes = _votes(ballots)
        support = {wording: _support(near, votes) for wording, near in neighbours.items()}
        for ballot in ballots:
            ballot.weigh(support.get(ballot.wording, {}))
    return [each.walks[max(each.beliefs, key=each.beliefs.__getitem__)] for each in ballots]


class _Ballot:
    """One question's belief in each of its paths."""

    def __init__(self, wording: str, walks: dict[str, Walk]) -> None:
        self.wording, self.walks, asked = fold(wording), walks, stems(wording)
        self._priors = {
            path: (LEAST_SUPPORT * COST_OF_A_HOP ** len(walk.hops), WORTH_OF_A_WORD ** _echoes(asked, walk))
            for path, walk in walks.items()
        }
        self.weigh({})

    def weigh(self, support: Weights) -> None:
        weights = {path: (support.get(path, 0) + least) * worth for path, (least, worth) in self._priors.items()}
        total = sum(weights.values())
        self.beliefs = {path: weight / total for path, weight in weights.items()}


def _votes(ballots: list[_Ballot]) -> dict[str, Weights]:
    """A common wording is surer of its path, but must not drown out its rarer neighbours."""
    sizes = Counter(ballot.wording for ballot in ballots)
    votes: dict[str, Weights] = defaultdict(lambda: defaultdict(float))
    for ballot in ballots:
        for path, belief in ballot.beliefs.items():
            votes[ballot.wording][path] += belief / sizes[ballot.wording] ** 0.9
    return votes


def _support(neighbours: dict[str, float], votes: dict[str, Weights]) -> Weights:
    support: Weights = defaultdict(float)
    for wording, nearness in neighbours.items():
        for path, vote in votes[wording].items():
            support[path] += nearness * vote
    return support


def _echoes(asked: set[str], walk: Walk) -> int:
    """How many of the walk's relations share a word with the question, less those that do not."""
    return sum(1 if asked & stems(name) else -1 for name in {step.relation for hop in walk.hops for step in hop})
