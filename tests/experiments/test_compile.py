import json

import dspy
import pytest
from scripted import Reply, by_field, in_turn

import sourcewise
from sourcewise.optimizers.labels import Labels


@pytest.fixture
def compile_(cli, server, questions):
    return lambda *flags: cli("compile", questions, "--out", "p.json", "--no-track", *server.flags, *flags)


@pytest.fixture
def compiled(compile_, tmp_path):
    assert compile_("--program", "structgpt").status == 0
    return tmp_path / "p.json"


def demos(path, stage):
    return json.loads(path.read_text())["stages"][stage]["demos"]


def test_labels_finds_each_questions_path_without_a_call(compiled, server):
    assert server.calls == []
    assert {demo["question"]: demo["path"] for demo in demos(compiled, "graph.select_path")} == {
        "Who directed X?": "directed_by",
        "When did X come out?": "release_year",
        "Who starred in X?": "starred",
        "What else did the director of X make?": "directed_by > ~directed_by",
    }
    judged = [demo for demo in demos(compiled, "graph.judge") if demo["question"].startswith("What else")]
    assert {(demo["followed"], demo["suffices"]) for demo in judged} == {
        ("directed_by", False),
        ("directed_by > ~directed_by", True),
    }


def test_questions_worded_alike_settle_a_path_that_fits_by_chance(write):
    graph = write("g.txt", "A1|p_one|Bo\nA1|p_two|Bo\nA2|p_one|Cy\nA2|p_two|Di\n")
    trainset = [
        dspy.Example(source=graph, question=f"Who made {name}?", answer=answer)
        for name, answer in (("A1", "Bo"), ("A2", "Di"))
    ]
    program = Labels().compile(sourcewise.load_program("structgpt"), trainset=trainset)
    assert program.graph.select_path.demos == [{"question": "Who made X?", "path": "p_two", "then": "look up"}]


def test_the_nearest_demonstration_comes_last(compiled, server, model, films):
    sourcewise.ask(films, "When did Alien come out?", program=compiled, model=model, settings={"demos": 2})
    assert len(server.calls[0].demos) == 2
    assert server.calls[0].demos[-1] == ("When did X come out?", '{"path": "release_year", "then": "look up"}')


def test_a_scored_question_is_never_shown_its_own_label(compiled, server, model, films):
    scored = [{"question": "When did Thief come out?", "answer": "1981", "source": str(films)}]
    sourcewise.evaluate(compiled, scored, model=model, track=False)
    assert len(server.calls[0].demos) == 3
    assert "When did X come out?" not in dict(server.calls[0].demos)


def test_the_control_copies_a_demonstration_with_no_model(compiled, server, model, films):
    answer = sourcewise.ask(
        films, "Who starred in Alien?", program=compiled, model=model, settings={"strategy": "nearest"}
    )
    assert (answer.values, server.calls) == (["Sigourney Weaver"], [])


def test_a_saved_program_sends_identical_prompts_in_a_new_process(server, model, questions, films, new_process):
    program = sourcewise.compile("structgpt", questions, model=model, settings={"demos": 3}, out="p.json", track=False)
    sourcewise.ask(films, "Who starred in Alien?", program=program, model=model)
    assert new_process("ask", films, "-q", "Who starred in Alien?", "--program", "p.json", *server.flags).status == 0
    here, there = server.calls
    assert len(here.demos) == 3
    assert here.body == there.body


def test_bootstrap_keeps_only_right_answers_and_prints_only_json(compile_, server, tmp_path):
    server.script = by_field(path="directed_by")
    assert compile_("--optimizer", "bootstrap", "--json").json["learned"]
    assert demos(tmp_path / "p.json", "graph.select_path") == [
        {"question": "Who directed X?", "path": "directed_by", "then": "look up", "origin": "Who directed Heat?"}
    ]


def test_a_later_optimizer_adds_to_the_pool(compile_, server, questions, tmp_path):
    extra = "train,Who is in Heat?,Al Pacino|Nobody|No one|None,films.txt\n"
    questions.write_text(questions.read_text() + extra)
    server.script = by_field(path="starred")
    assert compile_("--optimizer", "labels").status == 0
    labelled = demos(tmp_path / "p.json", "graph.select_path")
    assert compile_("--optimizer", "labels,bootstrap").status == 0
    chained = demos(tmp_path / "p.json", "graph.select_path")
    assert chained[:-1] == labelled
    assert chained[-1]["question"] == "Who is in X?"


def test_when_every_answer_is_wrong_it_says_that_nothing_was_learned(compile_, server):
    server.script = by_field(path="none")
    out = compile_("--optimizer", "bootstrap").out
    assert "Nothing was learned" in out
    assert "gold: " in out
    assert "predicted: (nothing)" in out


def test_the_teacher_answers_and_shares_the_cap(compile_, server, tmp_path):
    flags = ("--optimizer", "bootstrap", "--teacher", "strong", "--max-calls", 3)
    assert compile_(*flags).refused(1, "--max-calls")
    assert not (tmp_path / "p.json").exists()
    assert compile_(*flags).status == 0
    assert [call.body["model"] for call in server.calls] == ["strong"] * 4


def test_a_wrong_key_ends_compiling_at_once(compile_, server):
    server.script = in_turn(Reply("no", 401))
    assert compile_("--optimizer", "bootstrap").refused(1, "key was refused")
    assert len(server.calls) == 1


def test_dspys_own_optimizer_and_saving_work_on_a_program(model, questions, tmp_path):
    trainset = sourcewise.load_dataset(questions).examples("train")
    optimizer = dspy.BootstrapFewShot(metric=lambda example, answer, trace: answer.values == example.answer)
    with dspy.context(lm=model):
        optimizer.compile(sourcewise.load_program("structgpt"), trainset=trainset).save(tmp_path / "state.json")
    loaded = sourcewise.load_program("structgpt")
    loaded.load(tmp_path / "state.json")
    assert [demo["path"] for demo in loaded.graph.select_path.demos] == ["directed_by"]
    assert "release_year, starred" not in (tmp_path / "state.json").read_text()


@pytest.mark.parametrize(
    ("damage", "phrase"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "[]", "not a compiled program"),
        (lambda text: '{"qa.database.write": {}, "metadata": {}}', "that module's `load`"),
        (lambda text: text.replace('"format_version": ', '"format_version": 99'), "format version 99"),
        (lambda text: text.replace('"fingerprint": "', '"fingerprint": "0', 1), "fingerprint"),
        (lambda text: text.replace('"path": "starred"', '"path": 7'), "demonstration"),
        (lambda text: text.replace("graph.judge", "graph.jury"), "graph.jury"),
    ],
)
def test_a_damaged_or_newer_program_is_refused(cli, compiled, server, films, damage, phrase):
    compiled.write_text(damage(compiled.read_text()))
    assert cli("ask", films, "-q", "Who?", "--program", compiled, *server.flags).refused(2, "p.json", phrase)


def test_unsuitable_requests_are_refused_before_any_work(compile_):
    assert compile_("--optimizer", "magic").refused(2, "labels, ", "bootstrap")
    assert compile_("--program", "direct", "--optimizer", "labels").refused(2, "bootstrap")
    assert compile_("--out", "nowhere/p.json").refused(2, "does not exist")


def test_a_count_is_labelled_as_a_count(write):
    graph = write("g.txt", "A1|made_by|Bo\nA2|made_by|Bo\nA1|rating|3\nA2|rating|5\n")
    trainset = [dspy.Example(source=graph, question="How many films has Bo?", answer="2")]
    program = Labels().compile(sourcewise.load_program("structgpt"), trainset=trainset)
    assert program.graph.select_path.demos[0]["path"] == "~made_by"
    assert program.stages()["graph.operations"].demos[0]["operations"] == "count"


def test_nothing_is_saved_when_every_call_fails(compile_, server, tmp_path):
    server.script = in_turn(Reply("bad request", 400))
    result = compile_("--optimizer", "bootstrap")
    assert (result.status, "Every training question failed" in result.err) == (1, True)
    assert not (tmp_path / "p.json").exists()
