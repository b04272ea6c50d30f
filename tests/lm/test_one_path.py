"""A user's own model takes the same path as ours, and keeps what is its own."""

import dspy
import pytest
from dspy.utils import DummyLM
from dspy.utils.callback import BaseCallback
from scripted import Reply

import sourcewise
from sourcewise.lm.calls.engine import FAILURES_OF_A_DEAD_SERVER
from sourcewise.lm.stage import Stage


class Counting(BaseCallback):
    def __init__(self):
        self.calls = 0

    def on_lm_start(self, call_id, instance, inputs):
        self.calls += 1


def own_model(server, **settings):
    return dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="none", cache=False, num_retries=0, **settings)


def answer_of(lm, **config):
    return Stage("question -> answer")(lm=lm, question="Who directed Heat?", config=config).answer


@pytest.mark.parametrize("kind", ["ours", "own", "dummy"])
def test_a_call_is_reported_once(server, model, kind):
    server.script = lambda call: "Mann"
    lm = {"ours": model, "own": own_model(server), "dummy": DummyLM([{"answer": "Mann"}])}[kind]
    on_the_model = Counting()
    everywhere = Counting()
    lm.callbacks = [on_the_model]
    with dspy.context(callbacks=[everywhere]):
        assert answer_of(lm) == "Mann"
    assert (on_the_model.calls, everywhere.calls, len(lm.history)) == (1, 1, 1)


def test_an_own_model_keeps_its_settings(server):
    answer_of(own_model(server, temperature=0.3, max_tokens=77, seed=5, logprobs=False), rollout_id=2)
    (call,) = server.calls
    settings = {name: value for name, value in call.body.items() if name != "messages"}
    assert settings == {"model": "mine", "temperature": 0.3, "max_tokens": 77, "seed": 5}


def test_an_own_model_gets_no_retries_of_ours_and_a_dead_one_ends_the_run(server):
    server.script = lambda call: Reply("Down", status=500)
    lm = own_model(server)
    ends_run = []
    for _ in range(FAILURES_OF_A_DEAD_SERVER):
        with pytest.raises(sourcewise.RunError) as failure:
            answer_of(lm)
        ends_run.append(failure.value.ends_run)
    assert len(server.calls) == FAILURES_OF_A_DEAD_SERVER
    assert ends_run.index(True) == FAILURES_OF_A_DEAD_SERVER - 1
