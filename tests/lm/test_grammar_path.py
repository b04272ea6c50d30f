"""Every program and kind of source, asked as the default model is: with the small profile, and under grammars."""

import gbnf
import pytest
from scripted import Reply, by_stage
from scripted import small_model as small_model
from stories import FACT, QUESTION, story

import sourcewise
from sourcewise.lm import grammars
from sourcewise.programs.registry import PROGRAMS

PLACE = "under the ninth stair"
SALES = "region,revenue\nNorth,10\nSouth,32\n"
TOTAL = "SELECT SUM(revenue) FROM sales"


@pytest.fixture
def ask(server, small_model):
    def ask_with(source, question, replies, **options):
        server.script = by_stage(**replies)
        answer = sourcewise.ask(source, question, model=small_model, **options)
        assert all(call.grammar or call.stage == "AnswerFromData" for call in server.calls)  # a free list has none
        assert not any("response_format" in call.body for call in server.calls)
        return answer

    return ask_with


def letter_of(words):
    """A script that chooses the listed option with these words."""
    return lambda call: next(line[0] for line in call.question.splitlines() if line[1:3] == ". " and words in line)


def read_for_the_place(call):
    return PLACE if FACT in call.system else "not found"


def first_allowed(*replies):
    return lambda call: next(filter(call.allows, replies))


READER = {
    "ChooseScope": "A",
    "AnswerFromText": read_for_the_place,
    "AnswerBriefly": read_for_the_place,
    "ChoosePause": first_allowed(*map(str, range(99))),
    "Gist": "A page of the tale.",
    "ShortenPage": "A page of the tale.",
    "LookUpPages": ["page 1"],
    "WritePlan": "1. step1 = SUMMARIZE(CTX) : Where is the zircon?",
    "ExecuteStep": read_for_the_place,
    "AnswerFromFindings": PLACE,
}
DOCUMENT_PROGRAMS = ["auto", "direct", "retrieve", "readagent", "pearl"]


def test_every_program_is_taken_through_it():
    assert {*DOCUMENT_PROGRAMS, "structgpt", "mixed", "extract"} == set(PROGRAMS)


@pytest.mark.parametrize("program", DOCUMENT_PROGRAMS)
def test_a_document(ask, write, program):
    tale = write("tale.md", story(1500, fact_at=0.1))
    assert ask(tale, QUESTION, READER, program=program).answer == PLACE


def test_a_choice_between_options(ask, write):
    tale = write("tale.md", story(100, fact_at=0.5))
    replies = {**READER, "ChooseOption": letter_of("ninth"), "Reason": "The keeper hid it."}
    assert ask(tale, QUESTION, replies, program="direct", choices=["in the old well", PLACE]).answer == PLACE


@pytest.mark.parametrize("program", ["auto", "structgpt"])
def test_a_table(ask, write, program):
    replies = {"WriteSql": {"sql": TOTAL}}
    assert ask(write("sales.csv", SALES), "What is the total revenue?", replies, program=program).answer == "42"


def test_a_table_that_is_read_directly(ask, write):
    replies = {"AnswerFromData": ["South"]}
    assert ask(write("sales.csv", SALES), "Which region sold most?", replies, program="direct").answer == "South"


@pytest.mark.parametrize("program", ["auto", "structgpt", "direct"])
def test_a_database(ask, shop, program):
    replies = {
        "SelectTables": ["customers"],
        "WriteSql": {"sql": "SELECT name FROM customers WHERE country = 'Peru'", "caveat": "Peru is the country."},
    }
    assert ask(shop, "Who lives in Peru?", replies, program=program).answer == "Ben"


def test_a_query_that_is_repaired(ask, shop, server):
    replies = {
        "SelectTables": ["customers"],
        "WriteSql": {"sql": "SELECT count(*) FROM customers WHERE planet = 3"},
        "RepairSql": {"sql": "SELECT count(*)\nFROM customers;"},
    }
    assert ask(shop, "How many customers are there?", replies, program="structgpt").answer == "3"
    assert server.calls[-1].stage == "RepairSql"


GRAPH_READER = {
    "ChooseAim": first_allowed("look up"),
    "SelectPath": "directed_by",
    "AnswerFromData": ["Michael Mann"],
}


@pytest.mark.parametrize("program", ["auto", "structgpt", "direct"])
def test_a_graph(ask, films, program):
    assert ask(films, "Who directed Heat?", GRAPH_READER, program=program).answer == "Michael Mann"


def test_a_graph_that_is_walked_step_by_step(ask, films):
    replies = {**GRAPH_READER, "SelectRelations": ["directed_by"], "JudgeSufficiency": True}
    replies["SelectAnswers"] = ["Michael Mann"]
    answer = ask(films, "Who directed Heat?", replies, program="structgpt", settings={"strategy": "stepwise"})
    assert answer.answer == "Michael Mann"


def test_a_guided_count_on_a_graph(ask, films):
    replies = {"ChooseAim": "count", "SelectPath": "starred", "Pick": letter_of("starred"), "WriteOperations": "count"}
    assert ask(films, "How many people starred in Heat?", replies, program="structgpt").answer == "2"


def test_written_operations_on_a_graph(ask, films, server):
    replies = {
        "SelectPath": {"path": "~directed_by", "then": "count"},
        "WriteOperations": {"operations": "keep release_year > 1990 | count"},
    }
    question = "How many films did Michael Mann direct after 1990?"
    assert ask(films, question, replies, program="structgpt", settings={"profile": "capable"}).answer == "1"
    assert server.calls[-1].stage == "WriteOperations"


@pytest.mark.parametrize("program", ["auto", "mixed"])
def test_several_kinds_of_source(ask, write, program):
    sources = [write("memo.md", "The target for revenue is 50."), write("sales.csv", SALES)]
    plan = [
        '1. step1 = ASK(document, "What is the target for revenue?")',
        '2. step2 = ASK(table, "What is the total revenue?")',
        '3. step3 = CALCULATE("step1 - step2")',
    ]

    def read_quantity(call):
        return {"value": "50" if "target" in call.question else "42", "scale": "one"}

    replies = {
        "WritePlanAcrossSources": plan,
        "AnswerFromText": "50",
        "AnswerBriefly": "50",
        "ChooseScope": "A",
        "WriteSql": {"sql": TOTAL},
        "ReadQuantity": read_quantity,
        "AnswerFromFindings": "8",
    }
    assert ask(sources, "How far is revenue from its target?", replies, program=program).answer == "8"


def test_mining_actions(small_model, server, write):
    action = "MOTIVE(CTX, X) : Find what moves X."
    server.script = by_stage(MineActions=action, ReduceActions=action)
    write("tale.txt", "Mara left because the lamp broke.\n")
    questions = write("questions.csv", "split,question,answer,source\ntrain,Why did Mara go?,The lamp,tale.txt\n")
    compiled = sourcewise.compile("pearl", questions, optimizer="mine", model=small_model, track=False)
    assert action in compiled.stages()["document.plan.write"].learned["actions"]
    assert all(call.grammar for call in server.calls)


def test_a_reply_that_the_grammar_forbids_is_caught(small_model, server, shop):
    server.script = by_stage(SelectTables=["customers"], WriteSql={"sql": "DROP TABLE customers"})
    with pytest.raises(sourcewise.RunError, match="does not allow"):
        sourcewise.ask(shop, "Who lives in Peru?", program="structgpt", model=small_model)
    assert [stage for stage, _, _ in server.ungrammatical] == ["WriteSql"]
    server.ungrammatical.clear()


def test_a_cut_reply_is_refused(small_model, server, shop):
    server.script = lambda call: Reply("Sql: SELECT name FROM customers", finish_reason="length")
    with pytest.raises(sourcewise.RunError, match="cut off"):
        sourcewise.ask(shop, "Who lives in Peru?", program="direct", model=small_model)


def test_the_grammar_of_options_allows_each_and_nothing_else():
    options = ["in", "in 2", "Océan 1", '"Eric"', "a\\b\tc", "O'Neil [x]", "a.c"]
    grammar = grammars.choice(options, max_items=2)
    assert all(gbnf.allows(grammar, reply) for reply in [*options, "in\nin 2"])
    assert not any(gbnf.allows(grammar, reply) for reply in ["", "i", "in ", "abc", "in\nin\nin"])


@pytest.mark.parametrize("grammar", ["root ::= missing", 'root ::= ("a"', 'root ::= "a"\nroot ::= "b"', '"a"'])
def test_an_invalid_grammar_is_caught(grammar):
    with pytest.raises(ValueError, match=r"grammar|twice"):
        gbnf.allows(grammar, "a")
