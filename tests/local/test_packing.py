"""A training step shares what its prompts share, and lets no example see another."""

import random

from hypothesis import given
from hypothesis import strategies as st

from sourcewise.local.training.packing import Example, Step, steps_for

TOKENS = st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple)
EXAMPLES = st.lists(st.builds(Example, TOKENS, TOKENS), min_size=1, max_size=8)


def contexts_of(step):
    """Each target, with the tokens that the one before it sees, in the order of their positions."""
    visible = step.visible()
    for index, target in zip(step.predicting, step.targets, strict=True):
        seen = visible[index].nonzero()[0]
        assert [step.positions[token] for token in seen] == list(range(len(seen)))
        yield tuple(step.tokens[token] for token in seen), target


@given(EXAMPLES)
def test_each_token_of_a_reply_is_learned_once_from_its_own_example_alone(examples):
    expected = []
    for example in examples:
        expected += [(example.prompt + example.reply[:at], token) for at, token in enumerate(example.reply)]
    found = [context for step in steps_for(examples, random.Random(0)) for context in contexts_of(step)]
    assert sorted(found) == sorted(expected)


def test_a_source_is_read_once_for_all_of_its_questions():
    source = tuple(range(100, 600))
    step = Step.of([Example((*source, question), (1, 2)) for question in range(10)])
    assert len(step.tokens) == len(source) + 10 * 2
