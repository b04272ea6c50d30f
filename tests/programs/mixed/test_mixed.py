import csv
import json
import re

import dspy
import pytest
from conftest import ROOT
from scripted import by_field

import sourcewise

EXAMPLE = ROOT / "examples" / "mixed"
SOURCES = [EXAMPLE / name for name in ("report.md", "sales.csv", "orders.sqlite", "suppliers.txt")]
with (EXAMPLE / "questions.csv").open(newline="") as file:
    PLANS = {row["question"]: row["plan"] for row in csv.DictReader(file)}
# How a faultless model would take each step. Every value still comes from the sources.
IN_THE_REPORT = {
    "gold medal": r"(\w+ \w+) won the gold",
    "tea is new": r"new tea this year is (\w+ \w+)",
    "discontinued": r"(\w+ \w+) will be discontinued",
    "recalled": r"(\w+ \w+) was recalled",
    "of the year": r"customer of the year is (\w+ \w+)",
    "complained": r"came from (\w+ \w+)",
    "paid late": r"(\w+ \w+) paid late",
    "newest": r"(\w+ \w+) is the newest",
    "(North|South)": r"{0} region was ([\d,]+ euros)",
    "orders": r"took (\d+ orders)",
    "(total revenue|target|rent|marketing)": r"(?i){0}\D+([\d,]+ euros)",
}
IN_SQL = {
    r"total revenue in the (\w+)": "SELECT sum(revenue) FROM sales WHERE region = '{0}'",
    r"total (?:of )?(revenue|units) of (.+)\?": "SELECT sum({0}) FROM sales WHERE tea = '{1}'",
    r"total revenue\?": "SELECT sum(revenue) FROM sales",
    r"(?:highest|most) (\w+) in the (\w+)": "SELECT tea FROM sales WHERE region = '{1}' ORDER BY {0} DESC LIMIT 1",
    r"(?:lowest|fewest) (\w+) in the (\w+)": "SELECT tea FROM sales WHERE region = '{1}' ORDER BY {0} LIMIT 1",
    r"boxes for (.+)\?": "SELECT sum(boxes) FROM orders WHERE '{0}' IN (tea, customer)",
    r"orders are there for (.+)\?": "SELECT count(*) FROM orders WHERE '{0}' IN (tea, customer)",
    r"orders are there\?": "SELECT count(*) FROM orders",
    r"did (.+) order\?": "SELECT tea FROM orders WHERE customer = '{0}'",
    r"in order (\d+)": "SELECT tea FROM orders WHERE id = {0}",
}


def filled(templates, question):
    for cue, template in templates.items():
        found = re.search(cue, question)
        if found:
            return template.format(*found.groups())
    raise LookupError(f"No template suits {question!r}.")


def faultless(call, plans=PLANS):
    if call.stage == "WritePlanAcrossSources":
        return plans[re.search("Question: (.*)", call.question)[1]]
    if call.stage == "ReadQuantity":
        figure = re.search(r"Found: \D*([\d,.]*)", call.question)[1].replace(",", "")
        return {"value": figure or None, "scale": "one", "unit": ""}
    if call.stage == "AnswerFromFindings":
        return call.question.rpartition(" -> ")[2].partition("\n")[0]
    if call.field == "path":
        return "supplied_by" if "Who supplies" in call.question else "~supplied_by"
    if call.system.startswith("[#1] # Larkspur"):
        return re.search(filled(IN_THE_REPORT, call.question), call.system)[1]
    return by_field()(call) if call.field else filled(IN_SQL, call.question)


def following(plan, server, model, **options):
    server.script = lambda call: faultless(call, {"Well?": plan})
    return sourcewise.ask(SOURCES, "Well?", model=model, **options)


@pytest.mark.parametrize("split", ["train", "test"])
def test_the_examples_plans_give_its_answers_from_two_kinds_of_source(server, model, split):
    server.script = faultless
    run = sourcewise.evaluate("mixed", EXAMPLE / "questions.csv", split=split, model=model, track=False)
    assert (run.n, run.score) == (20, 1)
    assert all(len({item["source"] for item in each.details["evidence"]}) == 2 for each in run.outcomes)


def test_auto_plans_across_kinds_and_the_planner_sees_a_line_for_each(cli, server):
    server.script = faultless
    question = "Does the revenue in the report match the total in the sheet?"
    result = cli("ask", *SOURCES, "-q", question, *server.flags)
    assert result.out.startswith("yes\n")
    assert all(phrase in result.out for phrase in ("report.md, characters", "sales.csv:", "SELECT", "Chose mixed"))
    assert "document, the only source that mentions: report" in server.calls[0].question
    described = server.calls[0].system.partition("Sources:\n")[2].partition("\n\n")[0].splitlines()
    assert [line.partition(":")[0] for line in described] == ["document", "table", "database", "graph"]
    assert (
        sourcewise.ask(
            SOURCES, question, choices=["True", "False"], model=sourcewise.connect("m", base_url=server.url)
        ).answer
        == "True"
    )


def test_a_step_that_finds_nothing_ends_in_not_found(server, model):
    answer = following('1. a = ASK(graph, "Who supplies Atlantis?")\n2. b = ASK(table, "And {a}?")', server, model)
    assert (answer.status, answer.usage.calls) == ("not_found", 2)
    partly = '1. a = ASK(graph, "Who supplies Atlantis?")\n2. b = ASK(table, "What is the total revenue?")'
    for plan in (partly, f'{partly}\n3. c = CONCAT("Both:", a, b)'):
        answer = following(plan, server, model)
        assert (answer.status, "Atlantis" in answer.warnings[0]) == ("not_found", True)
    answer = following('1. a = ASK(document, "Who paid late?")\n2. b = CALCULATE("a + 1")', server, model)
    assert answer.status == "not_found"
    assert "'Bistro Nadir' does not state one amount" in answer.warnings[-1]


@pytest.mark.parametrize(
    ("plan", "error"),
    [
        ('1. a = ASK(sheet, "Who?")', "one of the sources document, table"),
        ('1. a = ASK("table", "Who?")', "must start with one of the sources"),
        ('1. a = ASK(table, "Who is {b}?")', "uses b"),
        ("1. a = CALCULATE(\"open('x')\")", "cannot be calculated"),
        ("1. a = CONCAT(table, graph)", "as a value"),
        ('- FETCH(X) : Get it.\n1. a = FETCH("x")', "undeclared action"),
    ],
)
def test_a_bad_plan_falls_back_to_one_source(server, model, plan, error):
    server.script = by_field(text=lambda call: plan if call.stage == "WritePlanAcrossSources" else "Bistro Nadir")
    answer = sourcewise.ask(SOURCES, "Who paid late?", settings={"attempts": 1}, model=model)
    assert (answer.answer, answer.fallback) == ("Bistro Nadir", True)
    assert error in answer.warnings[-1]


def test_every_nested_stage_is_compiled_saved_and_loaded(cli, server, tmp_path):
    server.script = faultless
    data = EXAMPLE / "questions.csv"
    flags = ["--optimizer", "labels,refine,bootstrap", "--no-track", "--out", "m.json", *server.flags]
    assert cli("compile", data, "--program", "mixed", *flags).status == 0
    saved = json.loads((tmp_path / "m.json").read_text())["stages"]
    taught = {name for name, stage in saved.items() if stage["demos"]}
    assert {name.split(".")[0] for name in taught} >= {"plan", "table", "database", "graph"}
    loaded = sourcewise.load_program(tmp_path / "m.json")
    assert isinstance(loaded, dspy.Module)
    assert {name for name, stage in loaded.stages().items() if stage.demos} == taught
    server.calls.clear()
    assert cli("eval", data, "--program", "m.json", "--no-track", "--json", *server.flags).json["score"] == 1
    assert len(server.calls[0].demos) == 4


def test_the_baseline_reads_every_source_as_text(server, model):
    assert sourcewise.ask(SOURCES, "Who?", program="direct", model=model).usage.calls == 1
    assert all(each in server.calls[0].system for each in ("gold medal", "6200", "Attic Books", "Kenya"))


def test_a_graph_is_asked_about_each_value_of_a_list(server, model):
    plan = '1. a = ASK(database, "Which tea did Hotel Corvo order?")\n2. b = ASK(graph, "Who supplies {a}?")'
    assert following(plan, server, model).values == ["Cloudhill Estate", "Tidewater Leaf"]


def test_auto_shares_one_answer_stage_through_copying_and_saving(write, server, model):
    write("a.md", "The key is in the garden.")
    data = write("train.csv", "question,answer,source\nWhere is the key?,the garden,a.md\n")
    sourcewise.compile("auto", data, model=model, out="a.json", track=False)
    sourcewise.ask(write("long.md", "A key lay there. " * 4000), "And the key?", program="a.json", model=model)
    assert len(server.calls[-1].demos) == 1
