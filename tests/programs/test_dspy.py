"""What someone knows of DSPy works on our programs."""

import asyncio
import json
import pickle
from typing import Literal

import dspy
import pandas as pd
import pydantic
import pytest
from dspy.utils.callback import BaseCallback
from hypothesis import given
from hypothesis import strategies as st
from scripted import Reply, by_field, by_stage, in_turn

import sourcewise
from sourcewise import optimizers
from sourcewise.core.source import SourceText
from sourcewise.lm.stage import Stage
from sourcewise.optimizers.registry import OPTIMIZERS
from sourcewise.programs.registry import PROGRAMS
from sourcewise.signatures.documents import AnswerFromText
from sourcewise.signatures.structgpt import WriteSql

COUNT = "SELECT count(*) FROM customers"


class Verdict(pydantic.BaseModel):
    stars: int
    why: str


@pytest.fixture
def tale(write):
    return write("tale.md", "Mara left because the lamp broke.")


@pytest.fixture
def structgpt(model):
    program = sourcewise.load_program("structgpt")
    program.set_lm(model)
    return program


@pytest.fixture
def shop_questions(write, shop):
    rows = "".join(f"{'val' if at > 3 else 'train'},How many customers ({at})?,3\n" for at in range(7))
    return sourcewise.load_dataset(write("q.csv", f"split,question,answer\n{rows}test,And now?,3\n"), source=shop)


def is_three(example, answer, *_, **__):
    return float(answer.values == [3])


def test_outputs_are_typed_and_described(server, model):
    class Review(dspy.Signature):
        film: str = dspy.InputField(desc="a title")
        year: int = dspy.OutputField(desc="when it came out")
        cast: list[str] = dspy.OutputField()
        mood: Literal["grim", "light"] = dspy.OutputField()
        verdict: Verdict = dspy.OutputField()

    given = {"year": 1995, "cast": ["Al", "Bob"], "mood": "grim", "verdict": {"stars": 5, "why": "taut"}}
    server.script = in_turn(given)
    review = Stage(Review)(lm=model, film="Heat")
    assert review.toDict() == given
    assert isinstance(review.verdict, Verdict)
    assert all(desc in server.calls[0].system for desc in ("a title", "when it came out"))
    server.script = in_turn({**given, "year": "long ago"})
    with pytest.raises(sourcewise.RunError, match="year"):
        Stage(Review)(lm=model, film="Heat")


@given(st.text(st.characters(codec="ascii", min_codepoint=48), min_size=1).filter(str.isalnum), st.integers())
def test_a_demonstration_reads_back_as_it_was_written(server, model, word, number):
    stage = Stage("question -> word: str, number: int", shows=("question",))
    stage.demos = [{"question": "Which?", "word": word, "number": number}]
    server.script = lambda call: Reply(call.demos[0][1])
    assert stage(lm=model, question="And?").toDict() == {"word": word, "number": number}


def test_zero_and_false_reach_the_prompt(server, model):
    Stage("count: int, is_open: bool -> answer")(lm=model, count=0, is_open=False)
    assert server.calls[0].question == "Count: 0\nIs open: False"


def test_chain_of_thought_on_our_signature_sends_the_document(server):
    server.script = in_turn("<plan>Read.</plan><answer>lamp</answer><found>true</found>")
    with dspy.context(lm=dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="none", cache=False)):
        text = SourceText(name="tale", text="The lamp broke.")
        assert dspy.ChainOfThought(AnswerFromText)(text=text, question="Why?", most_words=9).answer == "lamp"
    assert "The lamp broke." in "".join(server.calls[0].texts)


@pytest.mark.parametrize("by", ["swapping", "a setting"])
def test_a_stage_reasons_first_and_is_saved_so(server, model, tale, by):
    program = sourcewise.load_program("direct", reasoning="answer.write" if by == "a setting" else False)
    if by == "swapping":
        program.document.answer.write = dspy.ChainOfThought(AnswerFromText)
    sourcewise.save_program(program, "p.json")
    server.script = in_turn("Reasoning: It says so.\nAnswer: the lamp broke\nFound: yes")
    for each in (program, "p.json"):
        answer = sourcewise.ask(tale, "Why did Mara leave?", program=each, model=model)
        assert (answer.answer, answer.reasoning, len(answer.evidence)) == ("the lamp broke", "It says so.", 1)
    assert server.calls[0].system.startswith("[#1] Mara left")
    assert server.calls[0].body == server.calls[1].body


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_stage_can_be_replaced_by_its_name(name):
    program = sourcewise.load_program(name)
    for place, stage in program.stages().items():
        program.set_stage(place, dspy.ChainOfThought(stage.signature))
    program.save("p.json")
    for each in (program, sourcewise.load_program("p.json")):
        assert all("reasoning" in stage.signature.fields for stage in each.predictors())
    with pytest.raises(sourcewise.InputError, match="rewrite_question"):
        program.set_stage("rewrite", dspy.Predict("question -> answer"))
    with pytest.raises(sourcewise.InputError, match="by a module"):
        program.set_stage("rewrite_question", dspy.ChainOfThought)


class Shouting(dspy.Predict):
    def forward(self, question, **inputs):
        return super().forward(question=question.upper(), **inputs)


@pytest.mark.parametrize("make", [dspy.Predict, dspy.ChainOfThought, Stage, Shouting])
def test_an_assigned_stage_is_that_stage_and_is_compiled_and_saved(server, model, shop, shop_questions, make):
    program = sourcewise.load_program("structgpt")
    mine = make(WriteSql)
    program.database.write = mine
    assert program.database.write is mine
    (predictor,) = mine.predictors()
    assert program.stages()["database.write"] is predictor

    predictor.signature = predictor.signature.with_instructions("Count the rows.")
    server.script = in_turn({"reasoning": "Count.", "sql": COUNT})
    sourcewise.compile(program, shop_questions, optimizer="bootstrap", model=model, out="p.json", track=False)
    loaded = sourcewise.load_program("structgpt")
    loaded.database.write = make(WriteSql)
    loaded.load("p.json")
    assert sourcewise.ask(shop, "How many now?", program=loaded, model=model).values == [3]
    call = server.calls[-1]
    assert call.demos
    assert call.system.index("CREATE TABLE") < call.system.index("Count the rows.")
    assert ("HOW MANY NOW?" in call.question) == (make is Shouting)


def test_a_predictor_that_is_assigned_to_two_stages_leaves_both_in_their_places():
    program = sourcewise.load_program("structgpt")
    places = list(program.stages())
    mine = dspy.Predict(WriteSql.with_instructions("Count the rows."))
    program.database.write = mine
    program.table.sql.write = mine
    program.save("p.json")
    stages = sourcewise.load_program("p.json").stages()
    assert list(program.stages()) == places
    assert stages["database.write"].signature.instructions == "Count the rows."
    assert stages["table.sql.write"].signature.instructions == "Count the rows."


def test_a_direct_call_sees_a_correction_and_a_scored_one_never_does(server, model, shop):
    question = "What is our reach?"
    sourcewise.correct(question, shop, "own.csv", sql="SELECT count(DISTINCT country) FROM customers")
    program = sourcewise.compile("auto", "own.csv", model=model, track=False)
    program.set_lm(model)
    sourcewise.ask(shop, question, program=program)
    program(source=shop, question=question)
    asked, called = server.calls[-2:]
    assert called.body == asked.body
    assert len(called.demos) == 1

    examples = [dspy.Example(source=shop, question=question).with_inputs("source", "question")] * 2
    server.calls.clear()
    dspy.Evaluate(devset=examples, metric=is_three, num_threads=1)(program)
    dspy.Evaluate(devset=examples, metric=is_three, num_threads=2)(program)
    dspy.BootstrapFewShot(is_three, max_labeled_demos=0).compile(program, trainset=examples, teacher=program)
    assert len(server.calls) >= 6
    assert not any(call.demos for call in server.calls)


@pytest.mark.parametrize("way", ["batch", "await"])
def test_a_scored_question_sees_no_correction_on_another_thread(server, model, shop, way):
    question = "What is our reach?"
    sourcewise.correct(question, shop, "own.csv", sql="SELECT count(DISTINCT country) FROM customers")
    program = sourcewise.compile("auto", "own.csv", model=model, track=False)
    program.set_lm(model)
    example = dspy.Example(source=shop, question=question).with_inputs("source", "question")

    class Mine(dspy.Module):
        def forward(self, **inputs):
            if way == "batch":
                return program.batch([example, example], num_threads=2)[0]
            return asyncio.run(program.acall(**inputs))

    server.script = in_turn(COUNT)
    Mine()(**example.inputs())
    assert server.calls[-1].demos

    server.calls.clear()
    dspy.Evaluate(devset=[example], metric=is_three, num_threads=1)(Mine())
    assert server.calls
    assert not any(call.demos for call in server.calls)


def test_a_predictor_of_the_users_own_class_is_copied_and_pickled_in_its_place(structgpt, server, model, shop):
    class Polite(dspy.Predict):
        def forward(self, question, **inputs):
            return super().forward(question=f"Please: {question}", **inputs)

    structgpt.database.write = Polite(WriteSql)
    structgpt.save("whole", save_program=True)
    server.script = in_turn(COUNT)
    for program in (structgpt.deepcopy(), dspy.load("whole", allow_pickle=True)):
        server.calls.clear()
        assert sourcewise.ask(shop, "How many?", program=program, model=model).values == [3]
        assert "Please: How many?" in json.dumps(server.calls[0].body)


def test_an_answers_unset_fields_read_as_empty_and_stay_out_of_its_json(structgpt, model, films, tale):
    computed = structgpt(source=films, question="Who directed Heat?")
    assert (computed.plan, computed.read, computed.is_free_text) == ("", None, False)
    assert computed.toDict().keys().isdisjoint({"plan", "read", "measures", "unit", "free_form", "unsupported"})
    written = sourcewise.ask(tale, "Why did Mara leave?", model=model)
    assert written.copy().is_free_text
    assert written.toDict()["read"] == written.read
    assert "is_free_text" not in written.toDict()


def test_a_program_that_is_built_directly_reasons_as_its_setting_says(model, films):
    program = PROGRAMS["structgpt"](reasoning="graph.select_path")
    reasoning = [place for place, stage in program.stages().items() if "reasoning" in stage.signature.fields]
    assert reasoning == ["graph.select_path"]
    with pytest.raises(sourcewise.InputError, match="no stage 'thinker'"):
        sourcewise.ask(films, "Who?", program=PROGRAMS["structgpt"](reasoning="thinker"), model=model)


def test_reasoning_names_a_stage_that_exists(cli, server, films):
    assert cli("ask", films, "-q", "Who?", "--set", "reasoning=thinker", *server.flags).refused(2, "graph.select_path")
    server.script = in_turn({"reasoning": "Its director.", "path": "directed_by"})
    assert cli("ask", films, "-q", "Who directed Heat?", "--set", "reasoning=true", *server.flags).status == 0
    assert server.calls[0].field == "reasoning"


def test_a_field_of_the_users_is_answered_saved_and_loaded(server, model, shop, structgpt):
    stage = structgpt.database.write
    stage.signature = stage.signature.append("confidence", dspy.OutputField(desc="from 0 to 1"), float)
    sourcewise.save_program(structgpt, "p.json")
    server.script = in_turn({"sql": COUNT, "confidence": 0.5})
    answer = sourcewise.ask(shop, "How many?", program="p.json", model=model)
    assert (answer.values, answer.confidence, "from 0 to 1" in server.calls[0].system) == ([3], 0.5, True)
    assert "reasoning" in sourcewise.load_program("p.json", reasoning=True).database.write.signature.fields


def test_a_module_of_the_users_takes_a_stages_place_and_loads_into_it(server, model, shop):
    class WithANote(dspy.Module):
        def __init__(self):
            self.note = dspy.Predict("question -> note")
            self.write = dspy.Predict(WriteSql)

        def forward(self, question, **inputs):
            return self.write(question=f"{question} {self.note(question=question).note}", **inputs)

    def built():
        program = sourcewise.load_program("structgpt")
        program.database.write = WithANote()
        return program

    program = built()
    program.stages()["database.write"].demos = [{"question": "Any?", "sql": "SELECT 1"}]
    program.save("p.json")
    with pytest.raises(sourcewise.InputError, match="WithANote"):
        sourcewise.load_program("p.json")
    loaded = built()
    loaded.load("p.json")
    server.script = in_turn("Count them.", COUNT)
    assert sourcewise.ask(shop, "How many?", program=loaded, settings={"repairs": 0}, model=model).values == [3]
    assert (len(server.calls[1].demos), server.calls[1].question[-11:]) == (1, "Count them.")


def test_a_users_other_predictors_learn_demonstrations_without_the_source(server, model, shop, write):
    class WithAHint(dspy.Module):
        def __init__(self):
            self.plan = dspy.Predict("database, question, mood -> hint")
            self.write = dspy.Predict(WriteSql.append("hint", dspy.InputField(), str))

        def forward(self, **inputs):
            hint = self.plan(database=inputs["database"], question=inputs["question"], mood="calm").hint
            return self.write(hint=hint, **inputs)

    def built():
        program = sourcewise.load_program("structgpt")
        program.set_stage("database.write", WithAHint())
        program.stages()["database.write"].shows += ("hint",)
        program.stages()["database.write.plan"].shows += ("mood",)
        return program

    server.script = in_turn("Count them.", COUNT, "Count again.", COUNT)
    labelled = write("train.csv", "question,answer\nHow many?,3\n")
    sourcewise.compile(built(), labelled, source=shop, optimizer="bootstrap", model=model, out="p.json", track=False)
    loaded = built()
    loaded.load("p.json")
    sourcewise.ask(shop, "How many now?", program=loaded, model=model)
    planning, writing = server.calls[-2:]
    assert planning.demos == [("Question: How many?\nMood: calm", "Count them.")]
    assert "Hint: Count them." in writing.demos[0][0]


def test_a_compiled_file_cannot_name_code_to_run(structgpt, tmp_path):
    stage = structgpt.database.write
    stage.signature = stage.signature.append("verdict", dspy.OutputField(), Verdict)
    structgpt.save("p.json")
    with pytest.raises(sourcewise.InputError, match="a type of your own"):
        sourcewise.load_program("p.json")
    structgpt.load("p.json")
    assert structgpt.database.write.signature.fields["verdict"].annotation is Verdict


def test_save_and_load_keep_the_settings_and_no_key(server, tmp_path):
    program = sourcewise.load_program("structgpt", max_hops=1)
    program.set_lm(dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="sk-secret"))
    program.save("p.json")
    loaded = sourcewise.load_program("structgpt")
    loaded.load("p.json")
    assert loaded.settings.max_hops == sourcewise.load_program("p.json").settings.max_hops == 1
    assert "sk-secret" not in (tmp_path / "p.json").read_text()
    with pytest.raises(sourcewise.InputError, match="structgpt"):
        sourcewise.load_program("pearl").load("p.json")


@pytest.mark.parametrize("name", ["auto", "readagent", "pearl"])
def test_set_lm_is_enough(server, model, tale, monkeypatch, name):
    monkeypatch.setenv("SOURCEWISE_MODEL", "local/missing.gguf")
    program = sourcewise.load_program(name, attempts=1) if name == "pearl" else sourcewise.load_program(name)
    program.set_lm(model)
    assert (
        program(source=tale, question="Why?").usage.calls == sourcewise.ask(tale, "Why?", program=program).usage.calls
    )
    sent = len(server.calls)
    assert sourcewise.estimate(sourcewise.ask, tale, "Why?", program=program).calls
    assert len(server.calls) == sent
    sourcewise.ask(tale, "Why?", program=program, model=sourcewise.connect("other", base_url=server.url))
    assert {call.body["model"] for call in server.calls[sent:]} == {"other"}


def test_a_model_outlives_a_stock_optimizer_but_no_pickle(server, shop_questions, tmp_path):
    server.script = in_turn(COUNT)
    lm = dspy.LM("hosted_vllm/mine", api_base=server.url, api_key="sk-secret", cache=False)
    program = sourcewise.load_program("structgpt")
    program.set_lm(lm)
    compiled = dspy.BootstrapFewShot(is_three).compile(program, trainset=shop_questions.examples("train"))
    compiled.save(tmp_path / "whole", save_program=True)
    assert (compiled.own_model(), b"sk-secret" in (tmp_path / "whole" / "program.pkl").read_bytes()) == (lm, False)
    assert dspy.load(tmp_path / "whole", allow_pickle=True).database.write.pool() == compiled.database.write.pool()


def test_a_pickle_of_an_earlier_release_says_how_to_upgrade():
    program = sourcewise.load_program("retrieve")
    del vars(program.settings)["profile"]
    with pytest.raises(sourcewise.InputError, match=r"earlier release.*program\.json"):
        pickle.loads(pickle.dumps(program.settings))


def test_a_users_module_that_names_the_package_can_be_pickled(tmp_path):
    scope = {"dspy": dspy, "sourcewise": sourcewise, "__name__": "__main__"}  # a script's class is saved by value
    exec("class Mine(dspy.Module):\n def __init__(self): self.qa = sourcewise.load_program('structgpt')", scope)
    scope["Mine"]().save(tmp_path / "whole", save_program=True)
    assert type(dspy.load(tmp_path / "whole", allow_pickle=True))().qa.name == "structgpt"


def test_compile_says_how_to_compile_a_users_module(shop_questions, model):
    with pytest.raises(sourcewise.InputError, match="module of your own"):
        sourcewise.compile(dspy.Predict("question -> answer"), shop_questions, model=model, track=False)


def test_labels_name_the_questions_on_a_table_that_teach_nothing(write):
    table = write("t.csv", "region,units,amount\nEast,1,10\nEast,2,25\nWest,3,40\n")
    asked = {"What is the total amount for East?": "35", "What is the revenue for East?": "35"}
    labels = optimizers.Labels()
    student = sourcewise.load_program("structgpt")
    trainset = [dspy.Example(source=table, question=q, answer=[a]) for q, a in asked.items()]
    claim = dspy.Example(source=table, question="There are three entries.", answer=["true"], choices=["true", "false"])
    labels.compile(student, trainset=[*trainset, claim])
    guessed = "Queries guessed from an answer alone: 1; check them in the compiled file"
    assert labels.summary.endswith(f"such as 'What is the revenue for East?'. {guessed}")


def test_one_stages_own_model_stays_its_own(server, model, shop):
    program = sourcewise.load_program("structgpt")
    program.database.write.lm = sourcewise.connect("strong", base_url=server.url)
    server.script = in_turn("SELECT zzz FROM customers", COUNT)
    sourcewise.ask(shop, "How many?", program=program.focus("database.write"), model=model)
    assert [call.body["model"] for call in server.calls] == ["strong", "scripted"]


def test_questions_are_awaited_together(structgpt, films):
    async def both():
        questions = ("Who directed Heat?", "Who directed Jaws?")
        return await asyncio.gather(*(structgpt.acall(source=films, question=each) for each in questions))

    assert [each.answer for each in asyncio.run(both())] == ["Michael Mann", "Steven Spielberg"]


@pytest.mark.parametrize(("name", "listens"), [("direct", True), ("direct", False), ("structgpt", False)])
def test_the_answer_is_streamed(server, model, tale, films, name, listens):
    program = sourcewise.load_program(name)
    program.set_lm(model)
    server.script = by_field(text="Answer: because the lamp broke\nFound: yes")
    listeners = [dspy.streaming.StreamListener("answer", program.document.answer.write)] if listens else None
    streaming = dspy.streamify(program, stream_listeners=listeners, async_streaming=False)
    *pieces, answer = streaming(source=tale if name == "direct" else films, question="Who directed Heat?")
    chunks = [each.chunk for each in pieces if isinstance(each, dspy.streaming.StreamResponse)]
    assert "".join(chunks) == answer.answer
    assert len(chunks) > 2 or name == "structgpt"


def test_callbacks_see_one_format_and_one_parse(structgpt, films):
    events = []

    class Recording(BaseCallback):
        def on_adapter_format_start(self, *_, **__):
            events.append("format")

        def on_lm_start(self, *_, **__):
            events.append("lm")

        def on_adapter_parse_start(self, *_, **__):
            events.append("parse")

    with dspy.context(callbacks=[Recording()]):
        structgpt(source=films, question="Who directed Heat?")
    assert events == ["format", "lm", "parse"]


def test_a_prediction_is_json(structgpt, films):
    assert json.loads(json.dumps(structgpt(source=films, question="Who directed Heat?").toDict()))["evidence"][0][
        "tail"
    ]


def test_a_dataframe_is_a_table(server, structgpt):
    frame = pd.DataFrame({"fee": [1.5, None, 1000], "day": pd.to_datetime(["2021-03-04", None, "2022-01-01"])})
    frame.index = pd.Index(["Al", "Bo", "Cy"], name="who")
    server.script = by_stage(WriteSql="SELECT who, fee, day FROM data")
    rows = [["Al", 1.5, "2021-03-04"], ["Bo", None, None], ["Cy", 1000, "2022-01-01"]]
    assert structgpt(source=frame, question="All?").values == rows
    frame.loc["Al", "fee"] = 2
    assert sourcewise.ask_all(frame, ["All?"], program=structgpt)[0].details["rows"][0][1] == 2


def test_focus_shows_optimizers_only_some_stages_and_all_still_run(structgpt, films):
    assert [name for name, _ in structgpt.focus("database.write").named_predictors()] == ["database.write"]
    focused = structgpt.focus("database")
    assert [stage.place for stage in focused.predictors()] == [
        place for place in structgpt.stages() if place.startswith("database.")
    ]
    assert len(focused.predictors()) == 6
    assert len(focused.focus().predictors()) == len(structgpt.stages())
    assert focused(source=films, question="Who directed Heat?").answer == "Michael Mann"
    assert not any("memorise" in stage.place for stage in sourcewise.load_program().focus("document").predictors())


def test_compile_takes_one_of_dspys_optimizers(server, model, shop_questions, shop):
    server.script = in_turn(COUNT)
    optimizer = dspy.BootstrapFewShot(metric=is_three)
    compiled = sourcewise.compile(
        "structgpt", shop_questions, optimizer=optimizer, model=model, out="p.json", track=False
    )
    assert (compiled.provenance["optimizer"], compiled.provenance["learned"]) == ("BootstrapFewShot", True)
    sourcewise.ask(shop, "And now?", program="p.json", model=model)
    assert [reply for _, reply in server.calls[-1].demos] == [f"Sql: {COUNT}"] * 2
    with pytest.raises(sourcewise.InputError, match="an object such as"):
        sourcewise.compile("structgpt", shop_questions, optimizer=dspy.BootstrapFewShot, model=model)


def test_stock_mipro_is_not_shown_our_source_code(server, model, shop_questions):
    server.script = in_turn(COUNT)

    class Proposing(dspy.MIPROv2):
        def compile(self, student, *, trainset, valset=None, program_aware_proposer=True):
            self.was_aware = program_aware_proposer
            return student

    optimizer = Proposing(is_three, prompt_model=model, task_model=model)
    sourcewise.compile("structgpt", shop_questions, optimizer=optimizer, model=model, track=False)
    assert optimizer.was_aware is False


def test_our_optimizers_are_teleprompters(server, structgpt, shop_questions):
    assert all(issubclass(each, dspy.teleprompt.Teleprompter) for each in OPTIMIZERS.values())
    server.script = in_turn(COUNT)
    optimizer = optimizers.Bootstrap(is_three, calls=2)
    compiled = optimizer.compile(structgpt, trainset=shop_questions.examples("train"))
    assert (len(compiled.database.write.demos), structgpt.database.write.demos, len(server.calls)) == (2, [], 2)
    assert (optimizer.summary.startswith("2 of 2"), compiled.own_model().model) == (True, "scripted")
    with pytest.raises(sourcewise.InputError, match="needs a metric"):
        optimizers.Gepa().compile(structgpt, trainset=[])


def test_a_connected_model_survives_a_pickle(server, model):
    assert pickle.loads(pickle.dumps(model)).engine.options == model.engine.options
