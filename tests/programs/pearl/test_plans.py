import csv
import json

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sourcewise import Answer
from sourcewise.programs.pearl.executor import Execution, concatenate
from sourcewise.programs.pearl.parsing import actions_in, parse_plan
from sourcewise.programs.pearl.plan import CONCAT, Action, Plan, PlanError, Step, Variable
from sourcewise.programs.pearl.vocabulary import Vocabulary

names = st.from_regex(r"[a-zé_][a-zA-Z0-9_]{0,6}", fullmatch=True)
action_names = st.from_regex(r"[A-Z][A-Z_]{0,8}", fullmatch=True)
lines = st.text(max_size=30).map(lambda text: " ".join(text.split()))
awkward = st.text(st.sampled_from("\"',:()[]#=\\\n“ a1."), max_size=12) | st.text(max_size=12)
steps = st.builds(Step, names, action_names, st.lists(names.map(Variable) | awkward, max_size=4).map(tuple), lines)
actions = st.builds(Action, action_names, st.lists(names, max_size=3).map(tuple), lines.filter(bool))
plans = st.builds(Plan, st.lists(steps, min_size=1, max_size=4).map(tuple), st.lists(actions, max_size=2).map(tuple))
LIBRARY = Vocabulary([Action("FIND", ("CTX", "X"), "Find X.")])


def recorded(shared, pattern):
    for path in sorted((shared / "recorded/pearl").glob(pattern)):
        with path.open(newline="", encoding="utf-8") as file:
            yield from ((path, row) for row in csv.DictReader(file) if row["gold"])


@given(plans)
def test_printing_and_parsing_round_trips(plan):
    assert parse_plan(str(plan)) == plan


@given(st.text(st.sampled_from('1. a=F("x,):\n-'), max_size=40))
def test_any_text_is_a_plan_or_a_plan_error(text):
    try:
        assert parse_plan(text).steps
    except PlanError as error:
        assert "tep" in str(error)


def test_a_plan_is_found_among_prose_and_fences():
    plan = parse_plan("Here it is:\n```\n1) a = FIND(CTX, “x, (y): z”) : Find: it\nb = CONCAT(a, 'c')\n```\nDone.")
    assert plan.steps == (
        Step("a", "FIND", (Variable("CTX"), "x, (y): z"), "Find: it"),
        Step("b", "CONCAT", (Variable("a"), "c")),
    )


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("2. b = GUESS(CTX)", "Step 2 uses the undeclared action GUESS"),
        ("2. b = FIND(CTX)", r"Step 2 gives 1 argument\(s\) to FIND\(CTX, X\)"),
        ("2. b = FIND(CTX, b)", "Step 2 uses b, which no earlier step defines"),
        ('2. b = FIND(CTX, "open)', "Step 2: argument 2"),
        ("2. Then think.", "Step 2 does not start with"),
        ("2. CTX = FIND(CTX, a)", "Step 2 gives its output the name of the source"),
    ],
)
def test_errors_name_the_step(second, message):
    with pytest.raises(PlanError, match=message):
        LIBRARY.check(parse_plan(f'1. a = FIND(CTX, "x") : Find it\n{second}'))


def test_every_recorded_plan_parses_and_all_but_32_are_valid(shared):
    library = Vocabulary(list(actions_in((shared / "recorded/pearl/mined_actions_simplified_example.txt").read_text())))
    parsed = [parse_plan(row["plan"]) for _, row in recorded(shared, "pearl_out*.csv")]
    errors = []
    for plan in parsed:
        try:
            library.check(plan)
        except PlanError as error:
            errors.append(str(error))
    assert (len(library.actions), len(parsed), len(errors)) == (81, 1988, 32)
    assert all("undeclared action" in error for error in errors)


def replay(plan, recorded_outputs):
    execution = Execution(plan)
    for wave in execution.waves():
        for task in wave:
            if task.step.action == CONCAT:
                execution.record(task, concatenate(task))
            else:
                execution.record(task, Answer.of([recorded_outputs.get(task.step.output, "")]))
    return execution.answer()


def test_replaying_recorded_steps_rebuilds_the_recorded_answers(shared, model):
    outputs = {}
    same = []
    for path, row in recorded(shared, "pearl_out_1.*.csv"):
        if path not in outputs:
            outputs[path] = json.loads(path.with_suffix(".output_map.json").read_text())
        said = outputs[path].get(row["qid"])
        if said:
            with dspy.context(lm=model):
                answer = replay(parse_plan(row["plan"]), said)
            same.append("".join(answer.answer.split()) == "".join(row["open-answer"].split()))
    assert len(same) > 900
    assert sum(same) / len(same) >= 0.95
