"""What a teacher is shown, where it is asked, and what becomes of its proposals."""

import re
from collections import Counter

import pytest
from dspy.lm15 import Message, Response, Usage
from scripted import Reply, ScriptedServer, by_stage, in_turn
from scripted import small_model as small_model
from stories import story

import sourcewise
from sourcewise.core.errors import InputError
from sourcewise.optimizers.noise import is_clear_gain

RULE = "Think of the lamp."
ROOMS = ["attic", "barn", "cellar", "dairy", "forge", "garden", "hall", "kiln", "loft", "mill", "nook", "oven"]
TALE = " ".join(f"The gem{number} lies in the {room}." for number, room in enumerate(ROOMS))


def room_of(call):
    return ROOMS[int(re.findall(r"gem(\d+)", call.question)[0])]


def once_taught(call):
    return room_of(call) if RULE in call.system else "a well"


@pytest.fixture
def school():
    """The teacher's own server."""
    server = ScriptedServer()
    yield server
    server.stop()


@pytest.fixture
def teacher(school):
    return sourcewise.connect("teacher", base_url=school.url, context_window=100_000, cache=False)


@pytest.fixture
def gems(write):
    def rows(count=12, text=TALE, *, choices=False):
        source = str(write("gems.md", text))
        questions = []
        for number in range(count):
            room = ROOMS[number % len(ROOMS)]
            question = f"Where is gem{number % len(ROOMS)}, in round {number}?"
            row = {"split": "train", "question": question, "answer": room, "source": source}
            questions.append({**row, "choices": ["pond", room]} if choices else row)
        return questions

    return rows


@pytest.fixture
def compile_(model):
    def run(program, data, optimizer=None, calls=40, model=model, **options):
        options.update(optimizer=optimizer, optimizer_calls=calls, model=model, track=False, threads=1)
        compiled = sourcewise.compile(program, data, **options)
        return compiled, "\n".join(compiled.provenance["report"])

    return run


def instruction_at(program, place):
    return program.stages()[place].signature.instructions


@pytest.mark.parametrize("optimizer", ["gepa", "mipro"])
def test_a_long_proposal_is_tried_if_the_student_has_room(compile_, gems, server, school, teacher, optimizer):
    proposal = f'{RULE}\n\n- Quote "the room".\n{story(300)}'.strip()
    server.script = once_taught
    school.script = by_stage(ReflectOnInstruction=f"```\n{proposal}\n```", ProposeInstruction=proposal)
    compiled, _ = compile_("direct", gems(), optimizer, calls=70, teacher=teacher)
    assert instruction_at(compiled, "document.answer.write") == proposal


def test_every_discarded_proposal_is_counted(compile_, gems, server, school, teacher):
    server.script = once_taught
    secret = f"{RULE} Use the card 4111 1111 1111 1111."
    school.script = in_turn(f"{RULE} {story(2000)}", Reply(RULE, finish_reason="length"), secret, "Be good.")
    compiled, report = compile_("direct", gems(), "gepa", calls=50, teacher=teacher)
    assert not compiled.provenance["learned"]
    count = len(school.calls)
    assert f"Instructions proposed: {count}; discarded: {count}" in report
    for reason in ("1 too long", "1 cut off", "1 holding a credential", f"{count - 3} no better"):
        assert reason in report


def test_reflection_sees_the_source_once_and_whole_answers(compile_, gems, server, school, teacher):
    wordy = story(200).replace("\n\n", " ").strip()
    server.script = lambda call: wordy
    compile_("direct", gems(), "gepa", calls=30, teacher=teacher)
    reflection = school.calls[0]
    assert reflection.system.count("The gem11 lies in the oven.") == 1
    assert "write a new instruction for the assistant" in reflection.system
    assert f"final answer was: {wordy}" in reflection.question
    assert "same source" in reflection.question


@pytest.mark.parametrize(("questions", "cases"), [(12, 3), (250, 5)])
def test_a_larger_search_shows_a_capable_teacher_more_cases(compile_, gems, server, school, teacher, questions, cases):
    server.script = once_taught
    school.script = lambda call: RULE
    compile_("direct", gems(questions), "gepa", calls=210, teacher=teacher)
    assert school.calls[0].question.count("The reference is") == cases


def test_a_round_takes_several_questions_from_each_of_a_few_sources(compile_, gems, write, server, school, teacher):
    data = gems(400)
    for number, row in enumerate(data):
        row["source"] = str(write(f"gems{number % 20}.md", f"{TALE} This is copy {number % 20}."))
    server.script = once_taught
    school.script = lambda call: "Be good."
    compile_("direct", data, "gepa", calls=640, teacher=teacher)
    assert min(call.question.count("The reference is") for call in school.calls) >= 8
    assert max(call.system.count("<source ") for call in school.calls) <= 5


def test_a_teacher_is_told_when_the_query_that_ran_is_not_the_reply(compile_, shop, server, school, teacher):
    server.script = lambda call: "SELECT titel FROM products" if call.stage == "WriteSql" else "SELECT 1 FROM products"
    school.script = lambda call: RULE
    row = {"split": "train", "answer": "Desk", "source": str(shop)}
    data = [{**row, "question": f"Which product costs over {price}?"} for price in range(100, 110)]
    compile_("structgpt", data, "gepa", calls=60, teacher=teacher, settings={"profile": "small", "samples": 0})
    assert "The query that gave the answer was: SELECT title FROM products" in school.calls[0].question


def test_reflection_keeps_to_the_teachers_window(compile_, gems, server, school):
    server.script = once_taught
    school.script = lambda call: RULE
    teacher = sourcewise.connect("teacher", base_url=school.url, context_window=3000)
    compiled, _ = compile_("direct", gems(text=f"{story(3000)}\n{TALE}"), "gepa", teacher=teacher)
    assert compiled.provenance["learned"]
    assert "[…]" in school.calls[0].system
    assert school.calls[0].question.count("The reference is") == 3


def test_only_the_stage_at_fault_is_rewritten(compile_, shop, server, school, teacher):
    def write_sql(call):
        return "SELECT title FROM products WHERE price > 100" if RULE in call.system else "I am sorry"

    server.script = lambda call: ["products"] if call.stage == "SelectTables" else write_sql(call)
    school.script = lambda call: RULE
    row = {"split": "train", "answer": "Desk", "source": str(shop)}
    data = [{**row, "question": f"Which product costs over {price}?"} for price in range(100, 110)]
    _, report = compile_("structgpt", data, "gepa", calls=80, teacher=teacher, settings={"max_schema_tokens": 0})
    assert re.findall(r"(\S+): new instructions", report) == ["database.write"]
    (reflection,) = school.calls
    assert "price" in reflection.system
    assert "This call is at fault (format)" in reflection.question


@pytest.mark.parametrize(("profile", "is_said"), [("small", True), ("capable", False)])
def test_only_a_small_student_is_called_small(compile_, gems, server, school, teacher, profile, is_said):
    server.script = once_taught
    compile_("direct", gems(), "mipro", calls=20, teacher=teacher, settings={"profile": profile})
    proposals = [" ".join(call.texts) for call in school.calls if call.stage == "ProposeInstruction"]
    assert {"small language model" in text for text in proposals} == {is_said}


@pytest.mark.parametrize("optimizer", ["gepa", "mipro"])
def test_a_gain_on_one_question_changes_nothing(compile_, gems, server, school, teacher, optimizer):
    data = gems(8)
    for row in data[4:]:
        row["split"] = "val"
    data.append({**data[0], "split": "test", "question": "And gem9?"})
    lucky = ("gem0,", "gem4,")
    server.script = lambda call: once_taught(call) if any(gem in call.question for gem in lucky) else "a well"
    school.script = lambda call: RULE
    compiled, report = compile_("direct", data, optimizer, calls=70, teacher=teacher, settings={"demos": 0})
    assert not compiled.provenance["learned"]
    assert "could be noise" in report


@pytest.mark.parametrize(
    ("before", "after", "is_clear"),
    [
        ([0.438], [0.446], False),
        ([0.43] * 10, [0.44] * 10, False),
        ([0, 0, 1], [1, 1, 1], False),
        ([0] * 6 + [1] * 4, [1] * 6 + [0] * 4, False),
        ([0, 0, 0], [1, 1, 1], True),
        ([0] * 7 + [1] * 2, [1] * 7 + [0] * 2, True),
        ([0.3] * 10, [0.5] * 10, True),
    ],
)
def test_a_gain_must_exceed_its_noise(before, after, is_clear):
    assert is_clear_gain(before, after) == is_clear


def test_the_best_of_several_tries_must_gain_more():
    assert not is_clear_gain([0, 0, 0], [1, 1, 1], best_of=7)
    assert is_clear_gain([0] * 7, [1] * 7, best_of=7)


def test_gisting_is_not_changed_on_the_evidence_of_one_page(compile_, gems, server):
    compiled, report = compile_("readagent", gems(2, f"{TALE[:27]}\n\n{story(900)}\n{TALE[27:]}"), "gist")
    assert not compiled.provenance["learned"]
    assert "too few pages" in report
    assert not server.calls


def test_a_teacher_locates_answers_that_are_in_other_words(compile_, gems, server, school, teacher):
    data = [{**row, "answer": "somewhere indoors"} for row in gems(text=f"{story(900)}\n{TALE}")]
    assert "A --teacher would find" in compile_("readagent", data, "lookup")[1]
    school.script = by_stage(LocateAnswer=in_turn("No such words.", "The gem3 lies in the dairy."))
    assert "by look_up_recall" in compile_("readagent", data, "lookup", teacher=teacher)[1]


def test_bootstrap_says_why_a_choice_gives_no_demonstrations(compile_, gems, school, teacher):
    school.script = lambda call: call.options[1]
    _, report = compile_("direct", gems(3, choices=True), "bootstrap", teacher=teacher)
    assert "3 of 3 training questions were answered right" in report
    assert re.search(r"take no demonstrations.*document\.answer\.choose.*gepa", report)


def test_the_reducer_is_told_what_its_limit_is(compile_, gems, school, teacher):
    mined = "- **LOCATE(CTX, X)** : Find where X is.\n- `DATE(CTX, X)` : Find when X happens."
    school.script = by_stage(MineActions=in_turn("none", mined), ReduceActions=mined)
    compiled, _ = compile_("pearl", gems(2), "mine", teacher=teacher)
    assert school.calls[-1].question == "Leave at most 2 actions."
    assert len(compiled.stages()["document.plan.write"].learned["actions"]) == 9


def test_a_teachers_plans_are_refined_until_the_student_could_write_them(compile_, gems, small_model, school, teacher):
    wrong = "1. a = SUMMARIZE(CTX) : What happens?"
    long = "\n".join(f'{number}. a{number} = QUOTE(CTX, "gem0") : Where is gem0?' for number in range(1, 6))
    declaring = '- LOCATE(CTX, X) : Find where X is.\n1. a = LOCATE(CTX, "gem0") : Where is gem0?'
    school.script = by_stage(
        WritePlan=in_turn(wrong, long, declaring),
        ExecuteStep=lambda call: "attic" if "gem0" in call.question else "Gems are hidden.",
        RatePermissively="no",
    )
    compiled, _ = compile_("pearl", gems(1), "refine", model=small_model, teacher=teacher, metric=has_the_room)
    _, second, third = [call.question for call in school.calls if call.stage == "WritePlan"]
    assert "wrong answer: Gems are hidden." in second
    assert "at most 2" in third
    planner = compiled.stages()["document.plan.write"]
    assert [demo["plan"] for demo in planner.demos] == ['1. step1 = LOCATE(CTX, "gem0") : Where is gem0?']
    assert planner.learned["actions"][-1] == "LOCATE(CTX, X) : Find where X is."


def test_refined_plans_are_not_all_about_one_source(compile_, gems, write, school, teacher):
    data = gems(40)
    for number, row in enumerate(data):
        row["source"] = str(write(f"gems{number // 20}.md", f"{TALE} This is copy {number // 20}."))
    school.script = by_stage(WritePlan='1. a = QUOTE(CTX, "gems") : Where are the gems?', ExecuteStep=TALE)
    compiled, _ = compile_("pearl", data, "refine", teacher=teacher, metric=has_the_room)
    taught = {demo["question"] for demo in compiled.stages()["document.plan.write"].demos}
    assert sorted(Counter(row["source"] for row in data if row["question"] in taught).values()) == [6, 6]


def has_the_room(example, prediction):
    return example.answer[0] in prediction.answer


@pytest.mark.parametrize("program", ["auto", "direct"])
@pytest.mark.parametrize("choices", [False, True])
@pytest.mark.parametrize("has_teacher", [False, True])
def test_the_default_pays_for_no_search(compile_, gems, server, school, teacher, program, choices, has_teacher):
    _, report = compile_(program, gems(30, choices=choices), calls=300, teacher=teacher if has_teacher else None)
    assert f"Chose --optimizer labels for {program}" in report
    assert ("try --optimizer labels,gepa" in report) == (choices or has_teacher)
    assert server.calls == school.calls == []


def test_pearl_has_a_default_of_its_own(compile_, gems, teacher):
    compiled, _ = compile_("pearl", gems(2), calls=4, teacher=teacher)
    assert compiled.provenance["optimizer"] == "mine,refine"


def test_in_python_one_key_never_goes_to_student_and_teacher(compile_, gems, server, school, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-students-key")
    student = sourcewise.connect("student", base_url=server.url)
    teacher = sourcewise.connect("teacher", base_url=school.url)
    with pytest.raises(InputError, match="key_variable"):
        compile_("direct", gems(2), "bootstrap", model=student, teacher=teacher)
    with pytest.raises(InputError, match="key_variable"):
        sourcewise.evaluate("direct", gems(2), split="train", model=student, teacher=teacher, track=False)
    assert server.authorizations == school.authorizations == []

    teacher = sourcewise.connect("teacher", base_url=school.url, key_variable="MY_TEACHER_KEY")
    compile_("direct", gems(2), "bootstrap", model=student, teacher=teacher)
    assert keys_sent_to(school) == {"Bearer none"}


def test_eval_splits_and_maps_the_questions_as_compile_did(cli, write, films, server, model):
    rows = [f"Who directed Heat in take {number}?,Michael Mann,films.txt\n" for number in range(10)]
    data = write("q.csv", "Prompt,answer,source\n" + "".join(rows))
    flags = ["--no-track", "--json", *server.flags]
    assert cli("compile", data, "--resplit", "--column", "question=Prompt", "--out", "p.json", *flags).json["n"] == 7
    scored = cli("eval", data, "--program", "p.json", *flags).json
    assert scored["n"] == 3
    assert "too kind" not in str(scored)
    loaded = sourcewise.load_dataset(data, columns={"question": "Prompt"})
    assert sourcewise.evaluate("p.json", loaded, model=model, track=False).n == 3

    write("q.csv", "Prompt,answer,source\nWho made Jaws?,Steven Spielberg,films.txt\n" + "".join(reversed(rows)))
    edited = cli("eval", data, "--program", "p.json", *flags).json
    assert (edited["n"], "too kind" in str(edited)) == (4, False)
    other = write("other.csv", "question,answer,source\n" + "".join(rows).replace("Heat", "Thief"))
    assert cli("eval", other, "--program", "p.json", *flags).json["n"] == 10


@pytest.fixture
def teach(cli, write, server):
    write("gems.md", TALE)
    rows = "".join(f"train,Where is gem{number}?,{room},gems.md\n" for number, room in enumerate(ROOMS))
    data = write("gems.csv", f"split,question,answer,source\n{rows}")
    server.script = once_taught
    command = ["compile", data, "--program", "direct", "--optimizer", "gepa", "--optimizer-calls", 25, "--no-track"]
    return lambda *flags: cli(*command, "--out", "p.json", *server.flags, *flags)


def keys_sent_to(server):
    return {call.headers["Authorization"] for call in server.calls}


@pytest.mark.parametrize("key", ["the-teachers-key", None])
def test_a_teacher_on_its_own_server_gets_only_its_own_key(teach, server, school, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", "the-students-key")
    monkeypatch.setenv("SOURCEWISE_TEACHER_API_KEY", key or "")
    assert teach("--teacher", "openai/big", "--teacher-url", school.url).status == 0
    assert {call.body["model"] for call in school.calls} == {"big"}
    assert keys_sent_to(school) == {f"Bearer {key or 'none'}"}
    assert "Bearer the-students-key" not in school.authorizations
    assert keys_sent_to(server) == {"Bearer the-students-key"}


def test_a_hosted_teacher_is_asked_at_its_provider_and_keeps_its_key(teach, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-teachers-key")
    monkeypatch.setenv("SOURCEWISE_STUDENT_API_KEY", "the-students-key")
    recorded = Recorder()
    monkeypatch.setattr("sourcewise.lm.backends.hosted.HostedBackend.send", recorded)
    assert teach("--teacher", "openai/gpt-4.1").status == 0
    assert recorded.models == {"openai/gpt-4.1"}
    assert {call.body["model"] for call in server.calls} == {"scripted"}
    assert set(server.authorizations) == {"Bearer the-students-key"}


class Recorder:
    """Stands in for a hosted provider."""

    def __init__(self):
        self.models = set()

    def __call__(self, request):
        self.models.add(request.model)
        message = Message.assistant(RULE)
        return Response(id=None, model=request.model, message=message, finish_reason="stop", usage=Usage())


def test_a_dry_run_asks_neither_model(teach, server, school):
    assert teach("--teacher", "big", "--teacher-url", school.url, "--dry-run").status == 0
    assert server.calls == school.calls == []


def test_a_teachers_address_is_checked(teach, school):
    assert teach("--teacher-url", school.url).refused(2, "need --teacher")
    assert teach("--teacher", "big", "--teacher-url", "nowhere").refused(2, "--teacher-url", "TEACHER_API_KEY")
