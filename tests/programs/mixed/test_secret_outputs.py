"""A secret that one step of a plan finds is in no later prompt, and the answer still has it."""

import pytest
from scripted import by_stage, field_of

import sourcewise

USERS = "CREATE TABLE users (name TEXT, pin INT); INSERT INTO users VALUES ('Ada', 7391), ('Ben', 7392)"
QUERIES = {
    "Which is highest?": "SELECT max(pin) + 0 AS number FROM users",
    "Which are there?": "SELECT name, pin + 1 AS number FROM users",
    "How many are there?": "SELECT count(pin) FROM users",
    "Whose is [hidden value 1]?": "SELECT name FROM users WHERE pin = [hidden value 1]",
    "Who is first?": "SELECT min(name) FROM step1",
    "Who is last?": "SELECT max(name) FROM step2",
}
HIGHEST = '1. step1 = ASK(database, "Which is highest?")\n'
WHOSE = f'{HIGHEST}2. step2 = ASK(database, "Whose is {{step1}}?")\n'


@pytest.fixture
def ask(server, model, database):
    def by_plan(plan):
        server.script = by_stage(
            WritePlanAcrossSources=plan,
            WriteSql=lambda call: QUERIES[field_of(call, "Question")],
            ReadQuantity=lambda call: {"value": field_of(call, "Found"), "scale": "one", "unit": ""},
            AnswerFromFindings="So it is.",
            RewriteQuestion="Which?",
        )
        source = database(USERS)
        answer = sourcewise.ask(source, "Which?", program="mixed", model=model)
        sourcewise.ask(source, "Again?", program="mixed", model=model, history=[answer])
        return answer

    return by_plan


@pytest.mark.parametrize(
    ("plan", "value"),
    [
        (WHOSE, "Ben"),
        (f'{WHOSE}3. step3 = QUERY(step2, "Who is last?")', "Ben"),
        (f'{HIGHEST}2. step2 = CALCULATE("step1 + 5")', 7397),
        ('1. step1 = ASK(database, "Which are there?")\n2. step2 = QUERY(step1, "Who is first?")', "Ada"),
    ],
)
def test_a_later_step_uses_a_secret_without_seeing_it(ask, server, plan, value):
    assert ask(plan).values == [value]
    assert [call.stage for call in server.calls if "739" in " ".join(call.texts)] == []


def test_a_count_of_secrets_is_shown(ask, server):
    answer = ask('1. step1 = ASK(database, "How many are there?")\n2. step2 = CALCULATE("step1 * 50")')
    assert (answer.values, "secrets" in answer.to_dict()) == ([100], False)
    assert not any("[hidden" in call.question for call in server.calls)
