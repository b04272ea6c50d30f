"""What MLflow's pages say: traces, prompts, a comparison and a model, against what really happened."""

import json
import re

import dspy
import pytest
from scripted import Reply, by_stage, copy_nearest_demo
from scripted import small_model as small_model
from stories import careful_reader, story

import sourcewise
from sourcewise.experiments.tracking.comparisons import front_page
from sourcewise.experiments.tracking.connection import open_experiment, quiet_mlflow
from sourcewise.experiments.tracking.prompt_text import prompt_text
from sourcewise.experiments.tracking.prompts import linked_versions
from sourcewise.programs.registry import PROGRAMS

PLACEHOLDER = re.compile(r"\[the source's text: ([\d,]+) characters\]")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """One store for all these tests, since it takes seconds to make."""
    return f"sqlite:///{tmp_path_factory.mktemp('tracking') / 'mlflow.db'}"


@pytest.fixture
def tracking(home, store, monkeypatch, request):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", request.node.name)
    return Tracking(*open_experiment())


class Tracking:
    def __init__(self, client, experiment):
        self.client = client
        self.experiment = experiment

    def traces(self, run):
        found = self.client.search_traces(locations=[self.experiment], run_id=run.run_id)
        return {trace.info.tags["question_id"]: trace for trace in found}

    def prompts(self, run):
        versions = linked_versions(self.client.get_run(run.run_id))
        return {name: self.client.get_prompt_version(name, version).template for name, version in versions.items()}

    def text(self, run, name):
        return quiet_mlflow().artifacts.load_text(f"{run.info.artifact_uri}/{name}")


def test_a_span_is_the_request_that_was_sent_and_its_reply(tracking, write, shop, server, model):
    reply = "```sql\nSELECT name FROM customers WHERE country = 'Peru'\n```"
    server.script = by_stage(WriteSql=Reply(reply))
    data = write("q.csv", f"question,answer,source\nWho lives in Peru?,Ben,{shop}\n")
    run = sourcewise.evaluate("structgpt", data, model=model)
    trace = tracking.traces(run)["0"]
    span = trace.data.spans[-1]
    system, *turns = span.inputs["messages"]
    sent = server.calls[-1]
    assert turns == sent.body["messages"][1:]
    hidden = PLACEHOLDER.match(system["content"])
    length = int(hidden[1].replace(",", ""))
    assert system["content"] == hidden[0] + sent.system[length:]
    assert "purchases" in sent.system[:length]
    assert "purchases" not in trace.to_json()
    assert (span.outputs["reply"], trace.info.state) == (reply, "OK")

    name, version = re.search(r"prompts/(\S+)\?promptVersion=(\d+)", span.inputs["registered prompt"]).groups()
    assert sent.system[length:] in tracking.client.get_prompt_version(name, version).template
    assert list(tracking.prompts(run)) == [name] == ["sourcewise.structgpt.database.write"]


def test_a_trace_opens_on_the_faulty_reply_as_text_and_not_as_markup(tracking, write, shop, server, model):
    server.script = by_stage(WriteSql="SELECT 2*3*4,\n'![a](b.png)' FROM customers")
    data = write("q.csv", f"question,answer,source\nWho lives in Peru?,Ben,{shop}\n")
    root = tracking.traces(sourcewise.evaluate("structgpt", data, model=model))["0"].data.spans[0]
    assert root.outputs["reply at fault"] == "SELECT 2\\*3\\*4,  \n'!\\[a](b.png)' FROM customers"


def test_a_prompt_has_the_examples_that_a_small_model_is_sent(tracking, write, server, small_model):
    write("facts.md", "The key is in the garden.")
    server.script = by_stage(AnswerFromText="the garden")
    data = write("q.csv", "question,answer,source\nWhere is the key?,the garden,facts.md\n")
    run = sourcewise.evaluate("direct", data, model=small_model)
    prompt = tracking.prompts(run)["sourcewise.direct.document.answer.write"]
    assert server.calls[0].demos
    for asked, replied in server.calls[0].demos:
        assert f"[user]\n{asked}\n\n[assistant]\n{replied}" in prompt
    assert "The key is in" not in prompt


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("which", ["model", "small_model"])
def test_every_stage_has_a_prompt_with_its_instructions_and_fixed_examples(name, which, request):
    with dspy.context(lm=request.getfixturevalue(which)):
        for stage in sourcewise.load_program(name).stages().values():
            text = prompt_text(stage)
            assert stage.signature.instructions in text
            assert text.count("[assistant]") == len(stage.examples)
            assert "{{" in text


def test_a_trace_holds_no_page_and_no_gist_of_a_document(tracking, write, server, model):
    write("book.txt", story(1500))
    server.script = lambda call: "The gist of a page." if call.stage == "Gist" else careful_reader(call)
    data = write("q.csv", "question,answer,source\nWho came?,rain,book.txt\n")
    spans = tracking.traces(sourcewise.evaluate("readagent", data, model=model))["0"].data.spans
    reading = [span for span in spans if span.name in ("Gist", "ChoosePause")]
    assert {span.name for span in reading} == {"Gist", "ChoosePause"}
    for span in reading:
        assert PLACEHOLDER.fullmatch(span.inputs["messages"][-1]["content"])
    assert "The gist of a page." not in json.dumps([[span.inputs, span.outputs] for span in spans])


def test_the_verdict_leads_to_a_lost_question_its_fault_and_the_changed_prompt(tracking, questions, server, model):
    server.script = copy_nearest_demo
    plain = sourcewise.evaluate("structgpt", questions, model=model, name="plain")
    program = sourcewise.compile("structgpt", questions, optimizer="labels", model=model)
    server.script = lambda call: Reply("no idea") if "Who directed" in call.question else copy_nearest_demo(call)
    tuned = sourcewise.evaluate(program, questions, model=model, name="tuned")
    comparison = sourcewise.compare(plain, tuned)

    (compared,) = tracking.client.search_runs([tracking.experiment], "tags.kind = 'compare'")
    page = tracking.text(compared, front_page(tracking.client, tracking.experiment).rpartition("/")[2])
    verdict, links, heading, lost, *_ = page.split("\n\n")
    low, high = comparison.interval
    assert (
        f"{100 * comparison.difference:+.1f} points** (95% interval {100 * low:+.1f} to {100 * high:+.1f})" in verdict
    )
    assert (heading, lost.splitlines()[1].strip()) == ("### Lost: 1", "*plain:* Ridley Scott")
    trace = tracking.client.get_trace(re.search(r"\[Who directed Alien\?\]\(\S+=(tr-\w+)\)", page)[1])
    root, *calls = trace.data.spans
    (faulty,) = (span for span in calls if span.status.description == root.outputs["fault"])
    assert (trace.info.state, faulty.name, faulty.events[0].name) == ("ERROR", "SelectPath", "exception")
    assert root.outputs["reply at fault"] == "no idea"
    assert faulty.inputs["messages"][-1]["content"].splitlines()[-1] in root.outputs["prompt at fault"]
    assert tuned.outcomes[0].fault["why"] in root.outputs["fault"]

    changes = tracking.text(compared, re.search(r"\(\?file=([\w.]+)#\S+/artifacts/\1\)", links)[1])
    before = linked_versions(tracking.client.get_run(plain.run_id))["sourcewise.structgpt.graph.select_path"]
    assert f"graph.select_path?promptVersion={before})" in changes
    assert re.search(r"^\*\*\+.*Who directed X\?", changes, re.MULTILINE)
    assert "**-**" not in changes
    assert "graph.judge" not in changes  # it was compiled too, but never ran

    logged = tracking.client.get_logged_model(program.model_uri.removeprefix("models:/"))
    assert {metric.dataset_name for metric in logged.metrics} == {"questions.csv train", "questions.csv test"}
    assert "graph.select_path" in logged.tags["mlflow.linkedPrompts"]
    assert f"--program {program.model_uri}" in logged.tags["mlflow.note.content"]
    judging = tracking.client.search_prompt_versions("sourcewise.structgpt.graph.judge")[0].template
    demonstrations = re.findall(r"\[user\]\n(.*?)\n\n\[assistant\]", judging, re.DOTALL)
    assert len(set(demonstrations)) == len(demonstrations) > 4


def test_an_experiment_opens_on_its_verdicts_which_lead_to_the_traces(tracking, write, questions, server, model):
    server.script = copy_nearest_demo
    study = write("study.toml", 'data = "questions.csv"\nprograms = "structgpt"\noptimizers = "labels"\nlimit = 3')
    report = sourcewise.run(study, model=model)
    assert front_page(tracking.client, tracking.experiment).endswith(f"{report.run_id}/artifacts/comparison.md")
    page = tracking.text(tracking.client.get_run(report.run_id), "comparison.md")
    assert re.findall(r"Verdict on (\S+):.*95% interval.* for (\S+),", page) == [
        ("structgpt-labels", "structgpt-zero-shot"),
        ("structgpt-zero-shot", "direct-zero-shot"),
    ]
    assert tracking.client.get_trace(re.search(r"=(tr-\w+)\)", page)[1]).info.state == "ERROR"


def test_runs_of_one_name_are_told_apart_and_no_answer_is_not_blank(tracking, write, questions):
    right = sourcewise.score(write("p.jsonl", '{"id": 0, "answer": "Ridley Scott", "probability": 0.9}'), questions)
    wrong = sourcewise.score(write("p.jsonl", '{"id": 0, "answer": []}'), questions)
    sourcewise.compare(right, wrong)
    (compared,) = tracking.client.search_runs([tracking.experiment], "tags.kind = 'compare'")
    page = tracking.text(compared, "comparison.md")
    assert f"Who directed Alien?  \n*p {right.run_id[:8]}:* Ridley Scott  \n*p {wrong.run_id[:8]}:* Not found" in page
    curve = tracking.client.get_metric_history(right.run_id, "score_by_percent_answered")
    assert {point.step: point.value for point in curve}.items() >= {(10, 1), (50, 1 / 4), (100, 1 / 8)}
