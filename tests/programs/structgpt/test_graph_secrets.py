"""No prompt about a graph shows a credential or a personal number that the question does not give."""

import pytest
from scripted import by_stage

import sourcewise

SECRETS = ("swordfish", "tr0ub4dor", "5550100", "5550199", "7700900")
STAFF = """\
@prefix : <http://example.org/> .
:Ann :works_at :Acme ; :password "swordfish" ; :phone "020 5550100", "020 5550199" ; :age 41 .
:Ben :works_at :Acme ; :password "tr0ub4dor" ; :mobile [ :value "7700900" ] ; :age 29 .
"""


@pytest.mark.parametrize("name", ["tiny-2b", "large"])
@pytest.mark.parametrize("strategy", ["path", "stepwise"])
@pytest.mark.parametrize(
    ("question", "path"),
    [
        ("How many people work at Acme?", "~works_at"),
        ("How many phones does Ann have?", "phone"),
        ("How many mobiles does Ben have?", "mobile > value"),
        ("How many have a password?", "~password"),
        ("Who at Acme has a phone of 020?", "~works_at"),
        ("Whose password is Swordfis?", "~password"),
    ],
)
@pytest.mark.parametrize("aim", ["look up", "count"])
def test_no_prompt_holds_a_secret(server, write, name, strategy, question, path, aim):
    server.script = by_stage(
        SelectPath={"path": path, "then": aim},
        SelectSet={"chosen_set": path, "then": aim},
        SelectRelations=[path],
        ChooseAim=aim,
        WriteOperations="count",
    )
    model = sourcewise.connect(name, base_url=server.url, cache=False)
    answer = sourcewise.ask(write("staff.ttl", STAFF), question, model=model, settings={"strategy": strategy})
    sent = "".join(str(call.body) for call in server.calls)
    assert answer.status == "answered"
    assert [secret for secret in SECRETS if secret in sent] == []


def test_a_number_that_is_asked_for_is_still_the_answer(server, model, write):
    server.script = by_stage(SelectRelations=["phone"])
    answer = sourcewise.ask(write("staff.ttl", STAFF), "Ann's phones?", model=model, settings={"strategy": "stepwise"})
    assert answer.values == ["020 5550100", "020 5550199"]
