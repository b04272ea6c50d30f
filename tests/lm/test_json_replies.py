"""DSPy's parser reads JSON replies. Its harmless repairs are taken, and those that would hide a loss are not."""

import json
from typing import Literal

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Reply

import sourcewise
from sourcewise.lm.formatting.json_replies import json_in
from sourcewise.lm.stage import Stage

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6)


class Tag(dspy.Signature):
    """Tag the film."""

    film: str = dspy.InputField()
    tags: list[Literal["long", "sad"]] = dspy.OutputField()


@given(VALUES, st.booleans(), st.sampled_from([None, 2]))
def test_any_json_is_read_as_it_is(value, ensure_ascii, indent):
    assert json_in(json.dumps(value, ensure_ascii=ensure_ascii, indent=indent)) == value


@given(st.dictionaries(st.text(), VALUES), st.data())
def test_no_start_of_an_object_is_taken_for_a_whole_one(value, data):
    text = json.dumps(value)
    with pytest.raises(ValueError):
        json_in(text[: data.draw(st.integers(0, len(text) - 1))], opening="{")


@pytest.mark.parametrize(
    "reply", ['{"tags": ["long", "sad",],}', '```json\n{"Tags": ["long", "sad"]}\n```', '["long", "sad"]']
)
def test_a_whole_reply_is_read(server, model, reply):
    server.script = lambda call: Reply(reply)
    assert Stage(Tag)(lm=model, film="Heat").tags == ["long", "sad"]


@pytest.mark.parametrize(
    "reply", ['{"tags": ["long", ', '{"tags": ["long"}', '{"tags": "long", "sad"}', '{"tags": ["long", "odd"]}']
)
def test_a_reply_that_is_cut_garbled_or_off_the_options_is_refused(server, model, reply):
    server.script = lambda call: Reply(reply)
    with pytest.raises(sourcewise.RunError, match="unusable"):
        Stage(Tag)(lm=model, film="Heat")


@pytest.mark.parametrize("reply", ["{x: 1}", "{1, 2}", "[Heat]", '{"a": 1} and {"a": 2}'])
def test_text_that_only_looks_like_json_stays_text(server, model, reply):
    server.script = lambda call: Reply(reply)
    assert Stage("question -> answer")(lm=model, question="Which?").answer == reply


@pytest.mark.parametrize(("reply", "expected"), [("€", "€"), ("%", "%"), ("None.", None), ("N/A", None), ("—", None)])
def test_a_symbol_is_a_value_and_a_dash_is_none(server, model, reply, expected):
    server.script = lambda call: reply
    assert Stage("question -> unit: str | None")(question="In what?", lm=model).unit == expected
