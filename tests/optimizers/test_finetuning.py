"""What fine-tuning trains on, and how its adapter is kept and used. No weights are trained here."""

import json
import shutil

import dspy
import numpy as np
import pytest
from scripted import by_stage
from scripted import small_model as small_model

import sourcewise
from sourcewise.core.errors import InputError
from sourcewise.lm.backends import embedded
from sourcewise.lm.context import scoring
from sourcewise.lm.providers import using
from sourcewise.local import lora as lora_module
from sourcewise.local.lora import Card, Lora
from sourcewise.local.training import Trained
from sourcewise.local.weights import Model
from sourcewise.optimizers.finetune.lessons import find_lessons
from sourcewise.optimizers.job import Job
from sourcewise.programs.calibration import Calibration
from sourcewise.programs.saved import load_into, program_from_json, prompts_json

JOINED = "SELECT T2.name FROM purchases AS T1 JOIN customers AS T2 ON T1.customer_id = T2.id WHERE T1.product_id = 2"
PLAINLY_JOINED = (
    "SELECT customers.name FROM purchases JOIN customers ON purchases.customer_id = customers.id "
    "WHERE purchases.product_id = 2"
)
QUERIES = {
    "Who bought product 2?": JOINED,
    "How many customers are there?": "SELECT count(*) FROM customers",
    "How many products are there?": "SELECT count(*) FROM products",
    "Who bought nothing?": "SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM purchases)",
    "List the titles by price.": "SELECT T1.title FROM products AS T1 ORDER BY T1.price ASC",
}
VALIDATION = {"What is the highest price?": "SELECT max(price) FROM products"}


def lora_for(model, signatures=("WriteSql",)):
    name = "base_model.model.model.layers.0.self_attn.q_proj.lora_{}.weight"
    tensors = {name.format("A"): np.ones((2, 4), np.float16), name.format("B"): np.ones((4, 2), np.float16)}
    return Lora.of(tensors, Card(model=model, head_size=4, scales={"q_proj": 1}, signatures=list(signatures)))


def right_query(call):
    question = call.question.rpartition("Question: ")[2]
    return {"sql": {**QUERIES, **VALIDATION}[question]}


@pytest.fixture
def labelled(write, shop):
    rows = [{"split": "train", "question": question, "sql": sql} for question, sql in QUERIES.items()]
    rows += [{"split": "val", "question": question, "sql": sql} for question, sql in VALIDATION.items()]
    rows.append({"split": "test", "question": "What is the lowest price?", "sql": "SELECT min(price) FROM products"})
    return write("labelled.jsonl", "\n".join(json.dumps({**row, "source": shop.name}) for row in rows))


@pytest.fixture
def adapters_asked(small_model, monkeypatch):
    """The adapter with which each call to the small model was made, or None."""
    asked = []
    send = embedded.EmbeddedBackend.send

    def noting_the_adapter(backend, request):
        name = (request.config.extensions or {}).get(embedded.LORA_OPTION)
        asked.append(name and Lora.named(name))
        return send(backend, request)

    monkeypatch.setattr(embedded.EmbeddedBackend, "send", noting_the_adapter)
    return asked


@pytest.fixture
def trained_on(small_model, monkeypatch, tmp_path):
    """The lessons that reach the trainer, which is replaced by one that returns an adapter at once."""
    lessons = []

    def train(model, given, *, start, seed):
        lessons.extend(given)
        return Trained(lora_for(model.lineage()), [2.0, 1.0])

    monkeypatch.setattr("sourcewise.optimizers.finetune.train", train)
    monkeypatch.setattr("sourcewise.optimizers.finetune.check_installed", lambda: None)
    monkeypatch.setattr(Model, "checkpoint", lambda model: tmp_path)
    return lessons


def finetuned(labelled, lm, optimizer="finetune", **options):
    return sourcewise.compile("structgpt", labelled, optimizer=optimizer, model=lm, track=False, **options)


@pytest.mark.parametrize("optimizer", ["finetune", "labels,finetune"])
def test_the_lessons_are_the_prompts_that_are_then_sent(server, small_model, trained_on, labelled, optimizer):
    server.script = right_query
    program = finetuned(labelled, small_model, optimizer)

    server.calls.clear()
    sourcewise.evaluate(program, labelled, split="train", model=small_model, track=False)
    sent = sorted(json.dumps(call.body["messages"]) for call in server.calls)
    assert sorted(json.dumps(lesson.prompt) for lesson in trained_on) == sent
    assert any(call.demos for call in server.calls) == (optimizer != "finetune")


def test_queries_are_taught_without_aliases_and_as_people_write_them(server, small_model, trained_on, labelled):
    server.script = right_query
    finetuned(labelled, small_model)
    replies = {lesson.reply for lesson in trained_on}
    assert f"Sql: {PLAINLY_JOINED}" in replies
    assert "Sql: SELECT title FROM products ORDER BY price" in replies
    assert "Sql: SELECT name FROM customers WHERE id NOT IN (SELECT customer_id FROM purchases)" in replies


def test_only_the_stages_that_had_lessons_use_the_adapter(
    server, small_model, trained_on, adapters_asked, labelled, shop, films
):
    server.script = right_query
    program = finetuned(labelled, small_model)
    assert [place for place, stage in program.stages().items() if stage.lora] == ["database.write"]

    adapters_asked.clear()
    sourcewise.ask(shop, "How many customers are there?", program=program, model=small_model)
    assert adapters_asked == [program.database.write.lora]
    assert "sourcewise_adapter" not in server.calls[-1].body

    adapters_asked.clear()
    server.script = by_stage(ChooseAim="look up", SelectPath="directed_by")
    sourcewise.ask(films, "Who directed Heat?", program=program, model=small_model)
    assert set(adapters_asked) == {None}


def test_an_adapter_that_lowers_the_validation_score_is_not_kept(
    server, small_model, trained_on, adapters_asked, labelled
):
    server.script = lambda call: {"sql": "SELECT 0"} if adapters_asked[-1] else right_query(call)
    program = finetuned(labelled, small_model)
    assert not program.provenance["learned"]
    assert "so the adapter was not kept" in " ".join(program.provenance["report"])


def test_a_teachers_right_answers_are_taught_in_the_students_format(server, small_model, trained_on, write, shop):
    counts = {f"How many customers have an id above {number}?": 3 - number for number in range(3)}
    counts |= {"Tally the clientele.": 3, "Tally the wares.": 2, "Tally the deals.": 3, "Tally the nations.": 2}
    counts |= {"Tally the notes.": 2}
    rows = [{"split": "train", "question": question, "answer": count} for question, count in counts.items()]
    rows.append({"split": "val", "question": "Tally the people.", "answer": 3})
    rows.append({"split": "test", "question": "Tally the folk.", "answer": 3})
    questions = write("answers.jsonl", "\n".join(json.dumps({**row, "source": shop.name}) for row in rows))
    server.script = lambda call: {"sql": "SELECT count(*) FROM customers"}
    teacher = dspy.utils.DummyLM([{"sql": "SELECT count(*) FROM purchases"}] * 50)

    finetuned(questions, small_model, teacher=teacher)

    taught = {lesson.prompt[-1]["content"]: lesson.reply for lesson in trained_on}
    assert taught["Question: Tally the deals."] == "Sql: SELECT count(*) FROM purchases"
    assert "Question: Tally the wares." not in taught


def test_the_adapter_travels_with_the_compiled_file(server, small_model, trained_on, labelled, home, tmp_path):
    server.script = right_query
    (tmp_path / "made").mkdir()
    name = finetuned(labelled, small_model, out="made/shop.json").database.write.lora.name
    shutil.rmtree(home / "adapters")
    shutil.move("made", "sent")

    loaded = sourcewise.load_program("sent/shop.json", repairs=1)
    assert loaded.database.write.lora.path == tmp_path / "sent" / name
    (tmp_path / "again").mkdir()
    loaded.save("again/shop.json")
    assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "sent" / name).read_bytes()


def test_a_missing_or_damaged_adapter_is_named(home, tmp_path):
    program = sourcewise.load_program("structgpt")
    program.database.write.lora = lora_for("some/model")
    sourcewise.save_program(program, "shop.json")
    file = tmp_path / program.database.write.lora.name
    shutil.rmtree(home / "adapters")

    file.write_bytes(file.read_bytes()[:-1] + b"\0")
    with pytest.raises(InputError, match="damaged"):
        sourcewise.load_program("shop.json")
    file.unlink()
    with pytest.raises(InputError, match=f"{file.name} is missing"):
        sourcewise.load_program("shop.json")


def test_a_compiled_file_can_name_no_file_but_an_adapter_beside_it(write):
    program = sourcewise.load_program("structgpt")
    program.database.write.lora = lora_for("some/model")
    text = json.dumps(program.dump_state()).replace(program.database.write.lora.name, "../secret.safetensors")
    with pytest.raises(InputError, match="not the name of an adapter"):
        sourcewise.load_program(write("shop.json", text))


def test_on_another_model_the_prompts_work_and_the_user_is_told_once(cli, server, shop):
    program = sourcewise.load_program("structgpt")
    program.database.write.lora = lora_for("some/model")
    sourcewise.save_program(program, "shop.json")
    server.script = lambda call: "SELECT count(*) FROM customers"

    first, second = (cli("ask", shop, "-q", "How many?", "--program", "shop.json", *server.flags) for _ in range(2))
    assert first.out.startswith("3")
    assert first.err.count("was trained on some/model") == 1
    assert "trained on" not in second.err


def test_only_the_default_name_gets_the_shipped_adapter(monkeypatch):
    shipped = lora_for("ibm-granite/granite-3.3-2b-instruct")
    monkeypatch.setattr(embedded, "shipped_lora", lambda: shipped)
    program = sourcewise.load_program("structgpt")
    default = sourcewise.connect()
    assert program.database.write.lora_in_use(default) == shipped
    assert program.table.verify.lora_in_use(default) is None
    assert program.database.write.lora_in_use(sourcewise.connect(embedded.PLAIN_MODEL)) is None


def test_the_shipped_adapter_is_small_and_fits_the_default_model():
    shipped = lora_module.shipped_lora()
    assert shipped.path.stat().st_size <= 16_000_000
    assert shipped.card.model == embedded.PLAIN_MODEL.removeprefix("local/")
    names = {stage.name for stage in sourcewise.load_program("auto").stages().values()}
    assert "WriteSql" in shipped.card.signatures
    assert set(shipped.card.signatures) <= names


def test_without_pytorch_the_error_gives_the_install_command(cli, labelled, monkeypatch):
    monkeypatch.setattr("sourcewise.local.training.find_spec", lambda name: None)
    assert cli("compile", labelled, "--optimizer", "finetune", "--out", "p.json").refused(2, '".[finetune]"')


def test_a_hosted_model_is_pointed_to_its_providers_fine_tuning(cli, server, labelled, monkeypatch):
    monkeypatch.setattr("sourcewise.optimizers.finetune.check_installed", lambda: None)
    result = cli("compile", labelled, "--optimizer", "labels,finetune", "--out", "p.json", "--no-track", *server.flags)
    assert result.refused(2, "--examples-out")
    assert not server.calls


def test_examples_out_holds_the_calls_as_they_are_sent(cli, server, labelled, tmp_path):
    server.script = right_query
    flags = ["--no-track", *server.flags]
    result = cli(
        "compile", labelled, "--optimizer", "labels", "--out", "p.json", "--examples-out", "rows.jsonl", *flags
    )
    assert result.status == 0, result.err
    rows = [json.loads(line)["messages"] for line in (tmp_path / "rows.jsonl").read_text().splitlines()]

    server.calls.clear()
    cli("eval", labelled, "--split", "train", "--program", "p.json", "--no-cache", *flags)
    assert len(server.calls) == len(QUERIES)
    assert all(call.body["messages"] in [row[:-1] for row in rows] for call in server.calls)
    assert {"role": "assistant", "content": f"Sql: {PLAINLY_JOINED}"} in [row[-1] for row in rows]


def test_dspys_own_finetuning_gets_the_calls_as_they_were_sent(server, model, shop, monkeypatch):
    jobs = {}

    def finetune_lms(given):
        jobs.update(given)
        return dict.fromkeys(given, model)

    monkeypatch.setattr(dspy.BootstrapFinetune, "finetune_lms", staticmethod(finetune_lms))
    server.script = lambda call: "SELECT count(*) FROM customers"
    program = sourcewise.load_program("structgpt")
    program.set_lm(model)
    trainset = [dspy.Example(source=shop, question="How many?").with_inputs("source", "question")]

    dspy.BootstrapFinetune().compile(program, trainset)

    (job,) = jobs.values()
    reply = {"role": "assistant", "content": "SELECT count(*) FROM customers"}
    assert job["train_data"] == [{"messages": [*server.calls[0].body["messages"], reply]}]


def lessons_of(program, rows, lm, *, trains=False, **options):
    examples = [dspy.Example(**row).with_inputs("source", "question") for row in rows]
    job = Job(examples, lambda example, answer: example.answer in answer.answer, **options)
    with using(lm), scoring():
        return find_lessons(sourcewise.load_program(program), job, trains=trains).lessons


def test_each_extracted_field_is_taught_its_own_value(server, small_model, write):
    lease = write("lease.txt", "The tenant is Ana Ruiz. The rent is $900 a month.")
    cells = {"tenant=who rents": "Ana Ruiz", "rent:number=the monthly rent": "900"}
    rows = [{"source": lease, "question": field, "answer": value} for field, value in cells.items()]
    lessons = lessons_of("extract", rows, small_model, trains=True)
    taught = {lesson.prompt[-1]["content"].count("monthly rent"): lesson.reply for lesson in lessons}
    assert taught == {0: "Ana Ruiz", 1: "$900"}
    assert not server.calls


def test_a_query_that_had_to_be_repaired_is_not_taught(server, small_model, shop):
    right = "SELECT count(*) FROM customers"
    server.script = by_stage(WriteSql={"sql": "SELECT nonsense FROM nowhere"}, RepairSql={"sql": right})
    lessons = lessons_of("structgpt", [{"source": shop, "question": "Tally the folk.", "answer": "3"}], small_model)
    assert [(lesson.signature, lesson.reply) for lesson in lessons] == [("RepairSql", f"Sql: {right}")]


def test_a_label_is_taught_once_however_many_samples_are_set(server, small_model, shop):
    rows = [{"source": shop, "question": "How many?", "answer": "3", "sql": "SELECT count(*) FROM customers"}]
    assert len(lessons_of(sourcewise.load_program("structgpt", samples=5), rows, small_model)) == 1


def test_a_stage_that_reasons_is_not_taught_to_skip_that(server, small_model, shop):
    sql = "SELECT count(*) FROM customers"
    server.script = lambda call: {"reasoning": "Count them.", "sql": sql}
    rows = [{"source": shop, "question": "How many?", "answer": "3", "sql": sql}]
    (lesson,) = lessons_of(sourcewise.load_program("structgpt", reasoning=True), rows, small_model)
    assert lesson.reply.startswith("Reasoning: Count them.")


def test_no_row_cites_an_excerpt_that_its_prompt_lacks(server, model, write):
    story = write("story.txt", "The lighthouse was kept by Ana Ruiz.")
    server.script = lambda call: "Answer: Ana Ruiz\nFound: yes\nCited: #1"
    (lesson,) = lessons_of("direct", [{"source": story, "question": "Who kept it?", "answer": "Ana Ruiz"}], model)
    assert "Cited: #1" in lesson.reply


def test_readagent_learns_its_answer_and_keeps_its_own_memory(server, small_model, write):
    filler = [f"On day {day} the keeper noted the tide and the wind. " * 25 for day in range(6)]
    story = write("story.txt", "\n\n".join(["The lighthouse was built by Ana Ruiz.", *filler]))
    server.takes_grammars = False
    teacher = dspy.utils.DummyLM([{"pages": ["page 1"]}] * 5)
    rows = [{"source": story, "question": "Who built it?", "answer": "Ana Ruiz"}]
    program = sourcewise.load_program("readagent", pagination="uniform")
    server.script = lambda call: "Tides."

    lessons = lessons_of(program, rows, small_model, teacher=teacher)

    assert [lesson.reply for lesson in lessons] == ["page 1", "Ana Ruiz"]
    assert {call.stage for call in server.calls} <= {"Gist", "ShortenPage"}


def test_an_adapter_outlasts_later_optimizers_and_an_old_calibration_does_not(
    server, small_model, trained_on, labelled
):
    server.script = lambda call: right_query(call) if call.stage == "WriteSql" else "Write a query."
    student = sourcewise.load_program("structgpt")
    old = Calibration(model="local/scripted-2b.gguf", intercept=0, weights=(1, 1, 1), questions=10)
    student.calibrations = {"database": old, "graph": old}
    program = sourcewise.compile(
        student, labelled, optimizer="finetune,bootstrap,gepa", optimizer_calls=12, model=small_model, track=False
    )
    assert program.database.write.lora
    assert program.calibrations == {"graph": old}


def test_a_users_module_finds_its_adapter_beside_its_file_and_a_worker_needs_none(home, tmp_path):
    def holder():
        module = dspy.Module()
        module.inner = sourcewise.load_program("structgpt")
        return module

    saved = holder()
    lora = saved.inner.database.write.lora = lora_for("some/model")
    saved.save("mine.json")
    lora.copy_to(tmp_path)
    shutil.rmtree(home / "adapters")
    assert program_from_json(prompts_json(saved.inner)).database.write.lora is None

    loaded = holder()
    load_into(loaded, "mine.json")
    assert loaded.inner.database.write.lora.name == lora.name


def test_a_graphs_path_and_a_plan_are_taught_from_their_labels(server, small_model, films, write):
    question = {"source": films, "question": "Who directed Heat?", "answer": "Michael Mann"}
    assert "directed_by" in [lesson.reply for lesson in lessons_of("structgpt", [question], small_model)]
    assert not server.calls

    story = write("story.txt", "The lighthouse was kept by Ana Ruiz.")
    server.takes_grammars = False
    server.script = lambda call: "Ana Ruiz"
    plan = '1. ans = FIND_FACTS(CTX, "the keeper") : Find the keeper'
    question = {"source": story, "question": "Who kept it?", "answer": "Ana Ruiz", "plan": plan}
    first, *steps = lessons_of("pearl", [question], small_model)
    assert "the keeper" in first.reply
    assert steps
