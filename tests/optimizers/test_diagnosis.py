"""Faults are planted in one stage at a time of a scripted model that is otherwise perfect."""

import re
from collections import Counter
from dataclasses import dataclass, field

import pytest
from conftest import FILMS, SHOP
from scripted import Reply, by_stage
from stories import story

import sourcewise
from sourcewise.lm.providers import using
from sourcewise.optimizers.diagnosis import diagnose
from sourcewise.scoring.finding import gold_passages
from sourcewise.scoring.loop import run_example
from sourcewise.scoring.metrics import GOOD_SCORES, METRICS, metrics_for

GARBLED = Reply("{[?")
CUT = Reply("The", finish_reason="length")
FACT = "The keeper hid the zircon in the dairy."
WHERE = "Where is the zircon?"
PLACES = ["In the attic", "In the dairy", "In the forge"]
PLAN = '1. a = FIND_FACTS(CTX, "the zircon") : Where is the zircon?\n2. b = INFER(CTX, "its place", a) : Which room?'
USELESS_PLANS = ["1. a = SUMMARIZE(CTX) : What happens?", '1. a = FIND_FACTS(CTX, "the wind") : How is the weather?']
PLAN_ACROSS = '1. a = ASK(document, "Where is the zircon?")'
PEOPLE = "name,city,age,pet\nAnn,Rome,30,cat\nBen,Oslo,40,dog\nCy,Rome,50,hen\n"
RIGHT_SQL = "SELECT title FROM products WHERE price > 100"
WRONG_SQL = "SELECT title FROM products WHERE price < 100"
BROKEN_SQL = "SELECT ((("
FAN_OUT_SQL = "SELECT sum(price) FROM products JOIN purchases ON product_id = id"


def from_the_text(call):
    return "the dairy" if FACT in call.system else "not found"


def gist(call):
    return "A zircon is hidden." if "zircon" in call.system else "Little happens."


def page_with(word):
    def look_up(call):
        pages = [name for name, text in re.findall(r"<(pages? [\d-]+)>\n([^<]*)", call.system) if word in text]
        page = next((name for name in pages if name in call.options), "none")
        return [page] if call.field == "pages" else page

    return look_up


def step(call):
    if "Which room?" in call.question:
        return "the dairy" if "dairy" in call.question else "none"
    return "The zircon lies in the dairy." if "zircon" in call.question else "It rains."


def wrong_step(instruction):
    return lambda call: "It is by the river." if instruction in call.question else step(call)


def mapping(call):
    return call.options[1] if "dairy" in call.question.partition("Options")[0] else call.options[0]


def cell(value):
    return lambda call: [value if value in call.options else "not found"]


def query_if_shown(call):
    return RIGHT_SQL if "price" in call.system else "SELECT name FROM customers"


def relation(call):
    wanted = "directed_by" if "nothing yet" in call.question else "~directed_by"
    return [wanted if wanted in call.options else "none"]


def picking(*wordings):
    def pick(call):
        options = re.findall(r"^([A-Z])\. (.*)", call.question, re.MULTILINE)
        return next((letter for letter, text in options if any(words in text for words in wordings)), "A")

    return pick


def when_reached(call):
    return "directed_by > ~directed_by" in call.question


@dataclass
class Method:
    """A question that `right` answers rightly, and for each stage some replies that make the answer wrong."""

    program: str
    row: dict
    right: dict
    planted: dict
    settings: dict = field(default_factory=dict)


def on(source, question, answer, **more):
    return {"source": source, "question": question, "answer": answer, **more}


TALE = on("tale.md", WHERE, "the dairy")
BOOK = on("book.md", WHERE, "the dairy")
QUIZ = on("tale.md", WHERE, PLACES[1], choices=PLACES)
GISTS = {"max_words": 110, "min_words": 50, "min_pages": 0, "search_hints": False}
READER = {"Gist": gist, "LookUpPages": page_with("zircon"), "LookUpNextPage": page_with("zircon")}
PEARL = {"WritePlan": PLAN, "ExecuteStep": step, "MapToOption": mapping, "AnswerFromText": from_the_text}
WRONG_STEPS = [wrong_step("Where is"), wrong_step("Which room"), "none"]
READING = {"ChooseMethod": "read", "SelectColumns": ["name", "city"], "SelectRows": ["row 2"]}
SHOPPING = on("shop.db", "Which product costs over 100?", "Desk")
DIRECTOR = on("films.txt", "What else did the director of Heat make?", "Thief")
METHODS = [
    Method("direct", TALE, {"AnswerFromText": from_the_text}, {"AnswerFromText": ["the attic", "not found", CUT]}),
    Method("direct", QUIZ, {"ChooseOption": "B"}, {"ChooseOption": ["A", GARBLED]}),
    Method("direct", SHOPPING, {"WriteSql": RIGHT_SQL}, {"WriteSql": [WRONG_SQL, BROKEN_SQL, "I am sorry."]}),
    Method("direct", DIRECTOR, {"AnswerFromData": "Thief"}, {"AnswerFromData": ["Jaws", "none"]}),
    Method("retrieve", BOOK, {"AnswerFromText": from_the_text}, {"AnswerFromText": ["the attic"]}, {"budget": 250}),
    Method(
        "readagent",
        BOOK,
        {**READER, "AnswerFromText": from_the_text},
        {
            "Gist": ["Little happens."],
            "LookUpPages": [page_with("Little"), ["none"], GARBLED],
            "AnswerFromText": ["the attic", "not found"],
        },
        GISTS,
    ),
    Method(
        "readagent",
        BOOK,
        {**READER, "AnswerFromText": from_the_text},
        {"LookUpNextPage": [page_with("Little"), "none"], "AnswerFromText": ["the attic"]},
        {**GISTS, "look_up": "sequential", "max_pages": 1},
    ),
    Method("pearl", TALE, PEARL, {"WritePlan": USELESS_PLANS, "ExecuteStep": WRONG_STEPS}),
    Method(
        "pearl",
        QUIZ,
        {**PEARL, "AnswerFromText": "the attic"},
        {
            "WritePlan": [*USELESS_PLANS, "I cannot plan."],
            "ExecuteStep": [*WRONG_STEPS, CUT],
            "MapToOption": ["A", "C", GARBLED],
        },
    ),
    Method("pearl", TALE, PEARL, {"AnswerFromText": ["the attic"]}, {"profile": "small"}),
    Method(
        "structgpt",
        on("people.csv", "Where does Ben live?", "Oslo"),
        {**READING, "AnswerFromCells": cell("Oslo")},
        {
            "SelectColumns": [["name", "age"], ["pet"], GARBLED],
            "SelectRows": [["row 1"], ["none"], GARBLED],
            "AnswerFromCells": [["Ben"], ["not found"]],
        },
    ),
    Method(
        "structgpt",
        on("people.csv", "How many live in Rome?", "2"),
        {**READING, "SelectRows": ["row 1", "row 3"], "AnswerFromCells": lambda call: call.options[-1:]},
        {"SelectRows": [["row 1"]], "AnswerFromCells": [["Ann"]]},
    ),
    Method(
        "structgpt",
        on("people.csv", "Ben is 40.", "true", choices=["true", "false"]),
        {**READING, "SelectColumns": ["name", "age"], "VerifyClaim": lambda call: "Ben" in call.system},
        {"SelectRows": [["row 1"]], "VerifyClaim": [False]},
    ),
    Method(
        "structgpt",
        on("people.csv", "What do their years add up to?", "120"),
        {**READING, "ChooseMethod": "query", "WriteSql": "SELECT sum(age) FROM people"},
        {"ChooseMethod": ["read"], "WriteSql": ["SELECT max(age) FROM people", "I am sorry, I cannot."]},
    ),
    Method(
        "structgpt",
        {**SHOPPING, "sql": RIGHT_SQL},
        {"SelectTables": ["products"], "WriteSql": query_if_shown, "RepairSql": BROKEN_SQL},
        {"SelectTables": [["customers"], GARBLED], "WriteSql": [WRONG_SQL, BROKEN_SQL, "none", "I am sorry"]},
        {"max_schema_tokens": 0},
    ),
    Method(
        "structgpt",
        SHOPPING,
        {"WriteSql": BROKEN_SQL, "RepairSql": RIGHT_SQL},
        {"RepairSql": [WRONG_SQL, "I am sorry"]},
    ),
    Method(
        "structgpt",
        on("shop.db", "What does one of each product cost?", "170.5"),
        {"WriteSql": FAN_OUT_SQL, "ReviewSql": "SELECT sum(price) FROM products"},
        {"ReviewSql": ["SELECT max(price) FROM products"]},
    ),
    Method(
        "structgpt",
        DIRECTOR,
        {"SelectPath": {"path": "directed_by > ~directed_by"}, "WriteOperations": "count"},
        {
            "SelectPath": [
                {"path": "directed_by"},
                {"path": "none"},
                {"path": "directed_by > ~directed_by", "then": "count"},
                GARBLED,
            ]
        },
    ),
    Method(
        "structgpt",
        on("films.txt", "How many people starred in Heat?", "2"),
        {"SelectPath": {"path": "starred", "then": "count"}, "WriteOperations": "count"},
        {
            "SelectPath": [{"path": "starred"}, {"path": "directed_by", "then": "count"}],
            "WriteOperations": ["list", "any", "nonsense"],
        },
    ),
    Method(
        "structgpt",
        on("films.txt", "What did Micheal Mann direct?", ["Heat", "Thief"]),
        {"SelectPath": {"path": "~directed_by"}, "SelectSet": {"chosen_set": "none"}},
        {"MatchName": ["none"]},
    ),
    Method(
        "structgpt",
        DIRECTOR,
        {"SelectRelations": relation, "JudgeSufficiency": when_reached, "WriteOperations": "count"},
        {"SelectRelations": [["release_year"], ["none"]], "JudgeSufficiency": [True, False], "ChooseAim": ["count"]},
        {"strategy": "stepwise"},
    ),
    Method(
        "structgpt",
        on("films.txt", "Who starred in Heat?", ["Al Pacino", "Robert De Niro"]),
        {"SelectRelations": ["starred"], "SelectAnswers": lambda call: call.options},
        {"SelectAnswers": [["Al Pacino"]]},
        {"strategy": "stepwise"},
    ),
    Method(
        "structgpt",
        on("films.txt", "How many directors are there?", "3"),
        {"SelectSet": {"chosen_set": "directed_by", "then": "count"}, "WriteOperations": "count"},
        {"SelectSet": [{"chosen_set": "none"}], "WriteOperations": ["any"]},
    ),
    Method(
        "structgpt",
        on("films.txt", "How many people starred in Heat?", "2"),
        {"ChooseAim": "count", "Pick": picking("starred", "how many"), "SelectPath": "starred"},
        {"ChooseAim": ["look up"], "Pick": [picking("directed", "how many"), picking("none:")]},
        {"profile": "small"},
    ),
    Method(
        "structgpt",
        on("films.txt", "Which 1995 film did Michael Mann direct?", "Heat"),
        {"SelectPath": {"path": "~directed_by"}, "SelectConstraint": "A"},
        {"SelectConstraint": ["B"]},
    ),
    Method(
        "structgpt",
        on("people.csv", "Where does Ben live?", "Oslo"),
        {**READING, "AnswerFromRows": "Oslo"},
        {"AnswerFromRows": ["Bergen"]},
        {"free_answers": True},
    ),
    Method(
        "retrieve",
        on("saga.md", "Which river stone is prized?", "the zircon in the dairy"),
        {
            "AnswerFromText": lambda call: "zircon in the dairy" if FACT in call.system else "not found",
            "SearchAgain": "zircon",
        },
        {"SearchAgain": ["horse bread", "none"]},
        {"budget": 250},
    ),
    Method(
        "mixed",
        on(["tale.md", "people.csv"], WHERE, "the dairy", plan=PLAN_ACROSS),
        {"WritePlanAcrossSources": PLAN_ACROSS, "AnswerFromText": from_the_text, "WriteSql": "SELECT 1"},
        {"WritePlanAcrossSources": ['1. a = ASK(table, "Who is oldest?")'], "AnswerFromText": ["the attic"]},
    ),
]


@pytest.fixture
def fault_of(write, database, server, model):
    """Answers a question with these replies, and returns its fault; or None if the answer is right."""
    write("tale.md", f"Mara kept a lighthouse. {FACT} It rained all night.\n")
    write("book.md", f"{story(200)}\n{FACT}\n\n{story(200, seed=1)}")
    write("saga.md", f"{story(1000)}\n{FACT}\n\n{story(1000, seed=1)}")
    write("people.csv", PEOPLE)
    write("films.txt", FILMS)
    database(SHOP)

    def run(program, row, replies, teacher=None, **settings):
        server.script = by_stage(**replies)
        program = sourcewise.load_program(program, **settings)
        (example,) = sourcewise.load_dataset([row]).examples()
        metric = "f1" if row["source"] == "films.txt" else metrics_for([example])[0]
        with using(model):
            outcome = run_example(program, example, {metric: METRICS[metric]})
            if outcome.scores[metric] >= GOOD_SCORES.get(metric, 1):
                return None
            return diagnose(program, example, outcome, teacher)

    return run


def test_code_alone_names_the_stage_in_which_a_fault_was_planted(fault_of):
    verdicts = Counter()
    missed = []
    for method in METHODS:
        assert fault_of(method.program, method.row, method.right, **method.settings) is None, method
        for stage, replies in method.planted.items():
            for reply in replies:
                settings = dict(method.settings)
                if stage == "Gist":
                    settings["task"] = "anything"  # so that no stored gist serves
                fault = fault_of(method.program, method.row, {**method.right, stage: reply}, **settings)
                assert fault, (method.row, stage, reply)
                verdicts["named" if fault.stage == stage else "wrong" if fault.stage else "unknown"] += 1
                if fault.stage != stage:
                    missed.append((method.row["question"], stage, reply, fault))
    assert verdicts["named"] >= 0.9 * verdicts.total(), missed
    assert verdicts["wrong"] <= 0.02 * verdicts.total(), missed


@pytest.mark.parametrize(
    ("program", "row", "replies", "kind", "place"),
    [
        ("pearl", QUIZ, {**PEARL, "MapToOption": "C"}, "mapping", "map_to_option"),
        ("pearl", QUIZ, {**PEARL, "WritePlan": USELESS_PLANS[0]}, "plan", "document.plan.write"),
        ("pearl", QUIZ, {**PEARL, "ExecuteStep": "By the river."}, "execution", "document.execute"),
        ("structgpt", SHOPPING, {"WriteSql": "I am sorry"}, "format", "database.write"),
        ("structgpt", SHOPPING, {"WriteSql": "none"}, "reasoning", "database.write"),
        ("structgpt", SHOPPING, {"WriteSql": Reply("Bad request", 400)}, "error", "database.write"),
        ("direct", TALE, {"AnswerFromText": f"Mara kept a lighthouse. {FACT}"}, "format", "document.answer.write"),
        ("direct", DIRECTOR, {"AnswerFromData": "He also made Thief, in 1981."}, "format", "graph.read"),
        ("direct", DIRECTOR, {"AnswerFromData": "Thief II"}, "unsupported", "graph.read"),
    ],
)
def test_a_fault_has_its_papers_kind_and_a_reason(fault_of, program, row, replies, kind, place):
    fault = fault_of(program, row, replies)
    assert (fault.kind, fault.place, fault.is_judged) == (kind, place, False)
    assert fault.why
    assert fault.call is not None


@pytest.mark.parametrize(
    ("conclusion", "stage"),
    [("It was sold.", "AnswerFromText"), ("The dairy.", "MapToOption"), ("The dairy, not the attic.", "")],
)
def test_a_small_models_mapping_is_judged_by_its_conclusion_alone(fault_of, conclusion, stage):
    replies = {**PEARL, "AnswerFromText": conclusion, "MapToOption": "C"}
    assert fault_of("pearl", QUIZ, replies, profile="small").stage == stage


def test_no_stage_is_blamed_for_text_that_it_was_not_shown(fault_of):
    replies = {"AnswerFromText": "the attic"}
    unread = fault_of("direct", BOOK, replies, budget=60)
    assert (unread.kind, unread.stage) == ("look-up", "")
    unlocated = fault_of("direct", {**BOOK, "answer": "where milk is kept"}, replies, budget=60)
    assert (unlocated.kind, unlocated.stage) == ("unknown", "")


def test_a_teacher_judges_what_code_cannot_prove(fault_of, server):
    teacher = sourcewise.connect("teacher", base_url=server.url)
    row = {**QUIZ, "question": "Where did the keeper put the zircon?"}
    replies = {**PEARL, "WritePlan": '1. a = FIND_FACTS(CTX, "the keeper") : How old is the keeper?'}
    assert fault_of("pearl", row, replies).kind == "unknown"

    verdict = {"why": "The plan asks for an age.", "at_fault": "call 1"}
    fault = fault_of("pearl", row, {**replies, "JudgeFault": verdict}, teacher)
    assert (fault.kind, fault.stage, fault.why, fault.is_judged) == ("plan", "WritePlan", verdict["why"], True)
    (judging,) = [call for call in server.calls if call.body["model"] == "teacher"]
    assert judging.system.count(FACT) == 1
    assert all(text in judging.question for text in ("How old is the keeper?", "It rains.", "Reference: In the dairy"))
    assert fault_of("pearl", row, {**replies, "JudgeFault": GARBLED}, teacher).stage == ""


def test_a_teacher_that_gives_no_verdict_loses_nothing_that_code_can_tell(fault_of, server):
    teacher = sourcewise.connect("teacher", base_url=server.url)
    fault = fault_of("pearl", QUIZ, {**PEARL, "MapToOption": "C", "JudgeFault": GARBLED}, teacher)
    assert (fault.kind, fault.is_judged) == ("mapping", False)


def test_a_teacher_is_not_asked_what_code_can_prove(fault_of, server):
    teacher = sourcewise.connect("teacher", base_url=server.url)
    assert fault_of("structgpt", SHOPPING, {"WriteSql": WRONG_SQL}, teacher).stage == "WriteSql"
    assert {call.body["model"] for call in server.calls} == {"scripted"}


VOYAGE = """The voyage lasted six and a half hours. He didn't sleep, and the mate didn't either.
The crew counted 6.5 tons of tea. Cabin 6 was empty. The ship carried 14 passengers.

Years later the harbour was painted blue. The letter was burned by the captain's daughter.
"""


@pytest.mark.parametrize(
    ("question", "answer", "sentence"),
    [
        ("How many hours did the voyage last?", "6", None),
        ("How many hours did the voyage last?", "six", None),
        ("How many tons of tea did the crew count?", "6", None),
        ("How did he escape?", "He didn't", None),
        ("Did he sleep?", "yes", None),
        ("What colour were Ida's eyes?", "blue", None),
        ("Why did the mate leave?", "The captain burned his tea", None),
        ("How many passengers did the ship carry?", "14", "The ship carried 14 passengers."),
        ("Who burned the letter?", "the captain's daughter", "The letter was burned by the captain's daughter."),
    ],
)
def test_no_passage_is_gold_on_shared_words_alone(write, question, answer, sentence):
    example = {"source": write("voyage.txt", VOYAGE), "question": question, "answer": answer}
    assert [passage.text.strip() for passage in gold_passages(example)] == ([sentence] if sentence else [])


def test_a_path_that_gives_the_answer_by_chance_is_not_the_only_one_named(server, model, write):
    facts = [
        "Dusk|directed_by|Ann Lee",
        "Dusk|written_by|Ann Lee",
        "Dusk|starred_actors|Bo Kim",
        "Dawn|directed_by|Cy Ray",
    ]
    graph = write("films.txt", "\n".join(facts))
    server.script = by_stage(SelectPath="starred_actors")
    rows = [on(str(graph), "Who wrote Dusk?", "Ann Lee")]
    (outcome,) = sourcewise.evaluate("structgpt", rows, model=model, track=False).outcomes
    assert "'written_by'" in outcome.fault["why"]
    assert "'directed_by'" in outcome.fault["why"]
