import json
import re
import threading
import time

import dspy
import pytest
from scripted import Reply, by_field, by_stage, in_turn
from stories import FACT, QUESTION, careful_reader, story

import sourcewise
from sourcewise.signatures.pearl import WritePlan

TALE = "Mara kept the lighthouse. She left because the lamp broke.\n"
PLAN = """1. who = FIND_FACTS(CTX, "Mara") : Who is Mara?
2. why = FIND_CAUSE(CTX, who) : Why did she leave?
3. theme = FIND_THEME(CTX) : What is the point?
4. all = CONCAT(why, theme) : Join them"""


def is_planning(call):
    return call.stage == "WritePlan"


def is_executing(call):
    return call.stage == "ExecuteStep"


def planner(*plans, otherwise=None):
    """Writes these plans in turn. A step's output is its instruction, in capitals."""
    next_plan = in_turn(*plans)

    def script(call):
        if is_planning(call):
            return next_plan(call)
        if otherwise:
            return otherwise(call)
        return call.question.rpartition(": ")[2].upper() if is_executing(call) else by_field(text="Directly")(call)

    return script


@pytest.fixture
def tale(write):
    return write("tale.txt", TALE)


@pytest.fixture
def quiz(write, tale):
    rows = [("train", "Why did Mara go?"), ("train", "What made her leave?"), ("test", "Why is she gone?")]
    body = "".join(f"{split},{question},B,The tide|The lamp,tale.txt\n" for split, question in rows)
    return write("quiz.csv", f"split,question,answer,choices,source\n{body}")


def ask(source, model, choices=None, **changed):
    return sourcewise.ask(
        source, "Why did Mara leave?", choices=choices, program="pearl", settings=changed, model=model
    )


def test_a_plan_is_made_blind_and_executed_on_one_prefix(tale, model, server):
    server.script = planner(PLAN)
    answer = ask(tale, model, ["The tide", "The lamp"])
    planning, *steps, mapping = server.calls
    assert (answer.free_form, answer.answer) == ("WHY DID SHE LEAVE?\nWHAT IS THE POINT?", "The tide")
    assert (answer.plan, answer.fallback, len(steps)) == (PLAN, False, 3)
    assert {call.system for call in steps} == {steps[0].system}
    assert steps[0].system.startswith(f"[#1] {TALE}")
    assert any("X = WHO IS MARA?" in call.question for call in steps)
    assert not any("lighthouse" in text for call in (planning, mapping) for text in call.texts)
    assert not any("The tide" in text for call in (planning, *steps) for text in call.texts)


def test_ask_shows_the_plan_and_each_step_as_it_finishes(cli, tale, server):
    server.script = planner(PLAN)
    result = cli("ask", tale, "-q", "Why?", "--program", "pearl", "--json", *server.flags)
    assert "Plan:\n  1. who = FIND_FACTS" in result.err
    assert "\nwho = WHO IS MARA?\n" in result.err
    assert result.json["steps"][1] == "who = WHO IS MARA?"


def test_a_bad_plan_goes_back_with_every_earlier_error(tale, model, server):
    server.script = planner("No idea.", "1. a = GUESS(CTX) : Guess", PLAN)
    assert not ask(tale, model).fallback
    assert "There is no step" in server.calls[2].question
    assert "Step 1 uses the undeclared action GUESS" in server.calls[2].question
    ask(tale, model)
    assert "Error" not in [call for call in server.calls if is_planning(call)][-1].question


@pytest.mark.parametrize("reply", ["No idea.", Reply("1. a = FIND", finish_reason="length")])
def test_after_eight_bad_plans_the_fallback_is_recorded(tale, model, server, reply):
    server.script = planner(reply)
    answer = ask(tale, model)
    assert (answer.answer, answer.fallback, sum(map(is_planning, server.calls))) == ("Directly", True, 8)
    assert "no plan" in answer.warnings[-1]


def test_a_new_action_stays_within_its_plan(tale, model, server):
    program = sourcewise.load_program("pearl", attempts=1)
    step = "1. a = RANK(CTX) : Rank them"
    server.script = planner(f"New actions:\n- RANK(CTX) : Put in order.\n\n{step}", step)
    fallbacks = [sourcewise.ask(tale, "Who?", program=program, model=model).fallback for _ in range(2)]
    assert fallbacks == [False, True]
    assert "Put in order." in server.calls[1].question


@pytest.mark.parametrize("shares", [True, False])
def test_steps_run_together_only_after_the_first_and_where_the_cache_is_shared(tale, model, server, shares):
    running = set()
    most = []
    both = threading.Barrier(2, timeout=20)

    def step(call):
        running.add(call.question)
        if shares and "Who is" not in call.question:
            both.wait()
        most.append(len(running))
        time.sleep(0.05)
        running.discard(call.question)
        return "Done"

    server.script = planner(PLAN, otherwise=step)
    server.extra = {} if shares else {"timings": {}}
    ask(tale, model)
    assert (most[0], max(most), both.broken) == (1, 2 if shares else 1, False)


def test_past_the_window_a_step_reads_through_the_memory(write, model, server):
    server.script = planner('1. a = FIND_FACTS(CTX, "zircon") : Where is it?', otherwise=careful_reader)
    answer = sourcewise.ask(write("book.txt", story(9000, fact_at=0.95)), QUESTION, program="pearl", model=model)
    assert (answer.evidence[0].text, answer.warnings, answer.fallback) == (FACT, [], False)


def test_the_ablations(tale, model, server):
    server.script = planner(PLAN)
    assert ask(tale, model, execute=False).usage.calls == 2
    assert PLAN in server.calls[-1].question
    ask(tale, model, library_size=1, attempts=1)
    assert server.calls[2].system.startswith("DO(CTX, X)")
    server.script = in_turn("The lamp broke, so.", "The lamp")
    reasoned = sourcewise.ask(tale, "Why?", program="direct", settings={"chain_of_thought": True}, model=model)
    assert (reasoned.answer, "Notes: The lamp broke, so." in server.calls[-1].question) == ("The lamp", True)


def compiling(call):
    if call.stage == "MineActions":
        name = "MOTIVE" if "Why" in call.question else "DRIVE"
        return f"{name}(CTX, X) : Find the {name.lower()} of X.\nCONCAT(CTX) : Bad.\nBARE(X) : Bad.\nnonsense"
    if call.stage == "ReduceActions":
        return "MOTIVE(CTX, X) : Find what moves X."
    if is_planning(call):
        is_wiser = "wrong answer" in call.question or call.demos
        return '1. it = MOTIVE(CTX, "Mara") : lamp' if is_wiser else "1. a = SUMMARIZE(CTX) : tide"
    if call.field:
        return "The lamp" if "Answer: lamp" in call.question else "The tide"
    return call.question.rpartition(": ")[2]


def test_mining_and_refining_are_saved_and_used_in_a_new_process(cli, new_process, quiz, server):
    server.script = compiling
    cli("compile", quiz, "--program", "pearl", "--no-track", "--out", "p.json", *server.flags)
    saved = json.loads((quiz.parent / "p.json").read_text())
    stage = saved["stages"]["document.plan.write"]
    assert stage["learned"]["actions"][7:] == ["MOTIVE(CTX, X) : Find what moves X."]
    assert [demo["plan"] for demo in stage["demos"]] == ['1. step1 = MOTIVE(CTX, "Mara") : lamp'] * 2
    assert "lighthouse" not in json.dumps(saved)
    assert new_process("eval", quiz, "--program", "p.json", "--no-track", "--json", *server.flags).json["score"] == 1
    stage["learned"]["actions"].append("broken")
    (quiz.parent / "p.json").write_text(json.dumps(saved))
    assert cli("eval", quiz, "--program", "p.json", *server.flags).refused(2, "damaged", "broken")


@pytest.mark.parametrize(
    ("name", "expected", "examples"), [("tiny-2b", "The lamp broke.", True), ("large", "Mara", False)]
)
def test_only_a_small_model_sees_example_plans_and_concludes_from_its_findings(tale, server, name, expected, examples):
    plan = '1. who = FIND_FACTS(CTX, "the keeper") : Who is the keeper?'
    server.script = by_stage(WritePlan=plan, ExecuteStep="Mara", AnswerFromText="The lamp broke.")
    model = sourcewise.connect(name, base_url=server.url, cache=False)
    answer = sourcewise.ask(tale, "Why did the keeper leave?", program="pearl", model=model)
    assert (answer.answer, answer.plan, bool(server.calls[0].demos)) == (expected, plan, examples)
    assert ("Who is the keeper? -> Mara" in server.calls[-1].question) == examples
    assert "who = Mara" in answer.steps


@pytest.fixture
def small(server):
    return sourcewise.connect("tiny-2b", base_url=server.url, cache=False)


def test_a_choice_is_made_from_the_findings_if_the_conclusion_finds_nothing(tale, server, small):
    server.script = by_stage(
        WritePlan=PLAN, ExecuteStep="It broke.", AnswerFromText="not found", MapToOption="The lamp"
    )
    answer = sourcewise.ask(tale, "Why?", choices=["The tide", "The lamp"], program="pearl", model=small)
    assert answer.answer == "The lamp"


def test_a_right_conclusion_earns_a_useless_plan_nothing(quiz, server, small):
    server.script = by_stage(
        WritePlan=PLAN,
        ExecuteStep="Bananas.",
        AnswerFromText="The lamp",
        MapToOption=lambda call: "The tide" if "Bananas" in call.question else "The lamp",
    )
    assert not sourcewise.compile("pearl", quiz, optimizer="refine", model=small, track=False).provenance["learned"]


@pytest.mark.parametrize(("name", "kept"), [("tiny-2b", 8), ("large", 12)])
def test_a_small_models_actions_must_be_general(quiz, server, name, kept):
    actions = """MOTIVE(CTX, X) : Find what moves X's hand.
FIND_ACTION(CTX) : Tell what is done in CTX.
RANK(CTX, X1, X2) : Put X1 and X2 in order.
TRUST(CTX, other_person) : Say how far other_person is trusted.
TOPIC(CTX, X) : Xについて述べる。
MIND(CTX, 人物) : 人物の動機を述べる。
GRUND(CTX, X) : Finde die Ursache von X.
VIEW(CTX, X) : Find X. Then give its POV.
FEAR(CTX, X) : Explain the keeper's fear of the next tide.
BOND(CTX, X, Y) : Mara's bond with X and Y.
STEPS(CTX, X) : BLAME(CTX, X) - say who is blamed for X.
NEW_ACTION(CTX, X) : List the skills of X."""
    server.script = by_stage(MineActions=actions, ReduceActions=actions)
    model = sourcewise.connect(name, base_url=server.url, cache=False)
    compiled = sourcewise.compile("pearl", quiz, optimizer="mine", model=model, track=False)
    assert compiled.stages()["document.plan.write"].learned["actions"][7:] == actions.splitlines()[:kept]


def test_titles_ban_only_their_names_and_an_unfit_merge_loses_nothing(tale, write, server, small):
    data = write("free.csv", 'split,question,answer,source\ntrain,"Why is ""Tom"" in The Lamp?",Love,tale.txt\n')
    mined = ["MOTIVE(CTX, X) : The motive of X.", "MOOD(CTX, X) : The mood of X.", "BOND(CTX, X) : How Tom treats X."]
    server.script = by_stage(MineActions="\n".join(mined), ReduceActions="ACTION_ONE(CTX, X) : Tell of X.")
    compiled = sourcewise.compile("pearl", data, optimizer="mine", model=small, track=False)
    assert compiled.stages()["document.plan.write"].learned["actions"][7:] == mined[:2]


def test_a_library_within_its_size_is_not_halved(quiz, server, model):
    actions = "`MOTIVE(CTX, X)` : Find what moves X.\n**TONE(CTX, X)** : Give the tone of X."
    server.script = by_stage(MineActions=actions, ReduceActions=actions)
    compiled = sourcewise.compile("pearl", quiz, optimizer="mine", model=model, track=False)
    assert len(compiled.stages()["document.plan.write"].learned["actions"]) == 9
    assert server.calls[-1].question == "Leave at most 2 actions."


def test_a_module_in_the_planners_place_gets_only_its_inputs(tale, server, small):
    class Planning(dspy.Module):
        def __init__(self):
            self.write = dspy.Predict(WritePlan)

        def forward(self, actions, question, plans_that_failed, grammar):
            return self.write(actions=actions, question=question, plans_that_failed=plans_that_failed, grammar=grammar)

    server.script = by_stage(WritePlan=PLAN, ExecuteStep="It broke.", AnswerFromText="The lamp broke.")
    program = sourcewise.load_program("pearl")
    program.document.plan.write = Planning()
    assert sourcewise.ask(tale, "Why?", program=program, model=small).answer == "The lamp broke."


@pytest.mark.parametrize(("verdict", "kept"), [("yes", 2), ("no", 0)])
def test_a_plan_that_is_right_by_chance_is_not_kept(quiz, model, server, verdict, kept):
    server.script = by_stage(WritePlan=PLAN, ExecuteStep="Something.", MapToOption="The lamp", RatePermissively=verdict)
    compiled = sourcewise.compile("pearl", quiz, optimizer="refine", model=model, track=False)
    assert len(compiled.stages()["document.plan.write"].demos) == kept


@pytest.mark.parametrize(
    ("name", "verdict", "kept"), [("large", "yes", 1), ("large", "partial", 0), ("a-2b", "yes", 0)]
)
def test_a_right_answer_in_other_words_keeps_its_plan(tale, write, server, name, verdict, kept):
    data = write("free.csv", "split,question,answer,source\ntrain,Why did Mara go?,The lamp broke,tale.txt\n")
    said = "She went away because the light in her tower had failed."
    server.script = by_stage(WritePlan=PLAN, ExecuteStep=said, AnswerFromText=said, RatePermissively=verdict)
    model = sourcewise.connect(name, base_url=server.url, cache=False)
    compiled = sourcewise.compile("pearl", data, optimizer="refine", model=model, track=False)
    assert len(compiled.stages()["document.plan.write"].demos) == kept


def test_no_rating_saves_a_wrong_option_or_an_empty_answer(tale, write, server, model):
    rows = "train,Why did Mara go?,B,The tide|The lamp,tale.txt\ntrain,Who came?,The story never says,,tale.txt\n"
    data = write("both.csv", "split,question,answer,choices,source\n" + rows)
    server.script = by_stage(WritePlan=PLAN, ExecuteStep="none", MapToOption="The tide", RatePermissively="yes")
    compiled = sourcewise.compile("pearl", data, optimizer="refine", model=model, track=False)
    assert not compiled.provenance["learned"]


def test_refining_tries_four_plans_and_keeps_none_that_is_wrong(quiz, model, server):
    server.script = planner(PLAN)
    compiled = sourcewise.compile("pearl", quiz, optimizer="refine", model=model, track=False)
    assert (sum(map(is_planning, server.calls)), compiled.provenance["learned"]) == (8, False)
    assert "gold: The lamp  predicted: The tide" in compiled.provenance["report"][0]
    unrefined = sourcewise.compile(
        "pearl", quiz, optimizer="refine", settings={"refine": False}, model=model, track=False
    )
    assert len(unrefined.stages()["document.plan.write"].demos) == 2


def test_plan_and_execute_can_be_called_with_rejected_plans(tale, model, server):
    server.script = planner(PLAN)
    rejected = "1. a = SUMMARIZE(CTX) : Retell it\nThat gave a wrong answer."
    with dspy.context(lm=model):
        answer = sourcewise.load_program("pearl").document([sourcewise.open_source(tale)], "Why?", [], [rejected])
    assert answer.plan == PLAN
    assert rejected in server.calls[0].question


def test_refining_reports_a_source_that_pearl_does_not_read(write, model):
    write("ages.csv", "name,age\nMara,30\n")
    data = write("table.csv", "split,question,answer,source\ntrain,How old is Mara?,30,ages.csv\n")
    compiled = sourcewise.compile("pearl", data, optimizer="refine", model=model, track=False)
    assert "does not read" in compiled.provenance["report"][0]


@pytest.mark.parametrize(
    ("name", "said", "finding"),
    [
        ("tiny-2b", "She broke the lamp.", "She left because the lamp broke."),
        ("tiny-2b", "the lamp broke", "the lamp broke"),
        ("tiny-2b", "She feels guilty and lonely.", "She feels guilty and lonely."),
        ("tiny-2b", "The lamp broke 12 times.", "The lamp broke 12 times."),
        ("tiny-2b", "Yes.", "Yes."),
        ("large", "Her lamp broke.", "Her lamp broke."),
    ],
)
def test_a_small_models_finding_is_the_texts_words_where_it_retells_them(tale, server, name, said, finding):
    server.script = by_stage(WritePlan=PLAN, ExecuteStep=said, AnswerFromText="The lamp broke.")
    answer = ask(tale, sourcewise.connect(name, base_url=server.url, cache=False))
    assert f"who = {finding}" in answer.steps
    assert any(f"X = {finding}\n" in call.question for call in server.calls)


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Pirates, sharks and a storm broke the lamp.", "She left because the lamp broke."),
        ("The text does not say who lit the lamp.", "The text does not say who lit the lamp."),
        ("The lamp broke 12 times.", "The lamp broke 12 times."),
        ("She feels guilty and lonely.", "She feels guilty and lonely."),
    ],
)
def test_a_small_model_concludes_from_the_nearest_sentences(tale, server, small, said, shown):
    server.script = by_stage(WritePlan=PLAN, ExecuteStep=said, AnswerFromText="The lamp broke.")
    ask(tale, small)
    assert f"Why did she leave? -> {shown}\n" in server.calls[-1].question


@pytest.mark.parametrize(("name", "sees_the_text"), [("tiny-2b", True), ("large", False)])
def test_only_a_small_model_maps_its_answer_with_the_passages_behind_it(write, server, name, sees_the_text):
    long_tale = write("long.txt", f"{story(1500)}\n\n{TALE}\n{story(1500)}")
    server.script = by_stage(WritePlan=PLAN, ExecuteStep="Yes.", AnswerFromText="It went dark.", MapToOption="The lamp")
    answer = ask(long_tale, sourcewise.connect(name, base_url=server.url, cache=False), ["The tide", "The lamp"])
    mapping = server.calls[-1].question
    assert (answer.answer, "because the lamp broke" in mapping) == ("The lamp", sees_the_text)
    assert len(mapping.split()) < 500
    assert answer.free_form == ("It went dark." if sees_the_text else "Yes.\nYes.")


def test_a_small_models_conclusion_that_is_an_option_needs_no_mapping(tale, server, small):
    server.script = by_stage(WritePlan=PLAN, ExecuteStep="Yes.", AnswerFromText="the lamp", MapToOption="The tide")
    assert ask(tale, small, ["The tide", "The lamp"]).answer == "The lamp"


@pytest.mark.parametrize(("steps_shown", "most_steps"), [(0, 2), (1, 2), (3, 3), (4, 4)])
def test_a_small_planner_gets_half_the_steps_or_as_many_as_it_is_shown(steps_shown, most_steps, small):
    program = sourcewise.load_program("pearl")
    plan = "\n".join(PLAN.splitlines()[:steps_shown])
    program.document.plan.write.demos = [{"question": "Why did Tom go?", "plan": plan}] if plan else []
    with dspy.context(lm=small):
        assert program.document.most_steps() == most_steps


@pytest.mark.parametrize("call", ['INFER(CTX, "her reason", a, a)', "SUMMARIZE(CTX, a)"])
def test_a_step_on_a_document_may_have_an_argument_more(tale, model, server, call):
    server.script = planner(f"1. a = SUMMARIZE(CTX) : Retell\n2. b = {call} : Why")
    assert (ask(tale, model).fallback, len(server.calls)) == (False, 3)
    assert re.search("[XY] = RETELL", server.calls[-1].question)


def test_a_plan_whose_step_fails_is_written_again_with_the_error(tale, model, server):
    cut = Reply("It", finish_reason="length")
    plans = ("1. a = SUMMARIZE(CTX) : Retell it all", '1. a = FIND_CAUSE(CTX, "she left") : Why?')
    server.script = planner(*plans, otherwise=lambda call: "The lamp" if "Why?" in call.question else cut)
    answer = ask(tale, model)
    assert (answer.answer, answer.fallback, answer.plan) == ("The lamp", False, plans[1])
    assert "Retell it all\nError: " in server.calls[-2].question


def test_a_compiled_small_planner_may_follow_its_longer_demonstrations(tale, server, small):
    server.script = by_stage(WritePlan=PLAN, ExecuteStep="It broke.", AnswerFromText="The lamp broke.")
    program = sourcewise.load_program("pearl")
    program.document.plan.write.demos = [{"question": "Why did Tom go?", "plan": PLAN}]
    sourcewise.ask(tale, "Why did Mara go?", program=program, model=small)
    assert [reply for _, reply in server.calls[0].demos] == [PLAN]
