"""A reply that is right stands: no rule overrules it, warns of it, or keeps it from being given."""

import re
from itertools import pairwise
from pathlib import Path

import pytest
from scripted import Reply, by_field, by_stage, in_turn
from stories import story

import sourcewise

ORDERS = """
CREATE TABLE orders (id INTEGER PRIMARY KEY, Segment TEXT, Status TEXT, Amount REAL, Country TEXT, day TEXT);
INSERT INTO orders VALUES (1, 'Retail', 'SHP', 10, 'USA', date('now', '-9 day')),
    (2, 'Retail', 'RTN', 5, 'USA', '2020-05-01'), (3, 'Trade', 'SHP', 7, 'Peru', date('now', '-1 day'));
"""
SALES = "region,item,amount\nNord,Lamp,10\nNord,Desk,5\nSüd,Lamp,10\nSüd,Rug,2\n"


@pytest.fixture
def orders(database):
    return database(ORDERS, "orders.db")


@pytest.fixture
def ask(server, model):
    def with_replies(source, question, program="auto", settings=None, **replies):
        server.calls.clear()
        server.script = by_stage(**replies)
        return sourcewise.ask(source, question, program=program, settings=settings, model=model)

    return with_replies


def stages(server):
    return [call.stage for call in server.calls]


def test_a_taught_filter_stands(ask, server, model, orders, write):
    taught = "question,sql\nWhat is the revenue?,SELECT sum(Amount) FROM orders WHERE Status = 'SHP'\n"
    data = sourcewise.load_dataset(write("train.csv", taught), source=orders)
    program = sourcewise.compile("structgpt", data, model=model, track=False)
    sql = "SELECT Segment, sum(Amount) FROM orders WHERE Status = 'SHP' GROUP BY 1"
    replies = in_turn(sql, "SELECT Segment, sum(Amount) FROM orders GROUP BY 1")
    answer = ask(orders, "What is the revenue by segment?", program, WriteSql=replies)
    assert (answer.values, answer.warnings, stages(server)) == ([["Retail", 10], ["Trade", 7]], [], ["WriteSql"])


@pytest.mark.parametrize(
    ("question", "where", "count"),
    [
        ("How many orders came from Chile?", "Country = 'Chile'", 0),
        ("How many orders came from the US?", "Country = 'USA'", 2),
        ("How many orders were there up to the end of 2020?", "day < '2021-01-01'", 1),
    ],
)
def test_a_query_that_runs_stands_without_a_warning(ask, server, orders, question, where, count):
    answer = ask(orders, question, WriteSql=f"SELECT count(*) FROM orders WHERE {where}")
    assert (answer.values, answer.warnings, stages(server)) == ([count], [], ["WriteSql"])


def test_a_value_that_is_stored_in_another_case_is_for_the_model_to_replace(ask, server, orders):
    sql = "SELECT count(*) FROM orders WHERE Country = '{}'"
    kept = ask(orders, "How many are from peru?", WriteSql=sql.format("peru"), ReviewSql=sql.format("peru"))
    assert (kept.values, kept.warnings) == ([0], [])
    assert "No row of Country is 'peru', but some are 'Peru'." in server.calls[-1].question
    replaced = ask(orders, "How many are from peru?", WriteSql=sql.format("peru"), ReviewSql=sql.format("Peru"))
    assert (replaced.values, replaced.warnings) == ([1], [])


@pytest.mark.parametrize(
    ("written", "said", "is_right"),
    [
        ("twenty five Euros a month", "25 Euros", True),
        ("two hundred and six", "206", True),
        ("nearly seventeen thousand crowns", "17,000 crowns", True),
        ("due on the twenty-first of March", "21 March", True),
        ("due on March 19th", "19 March", True),
        ("two hundred crowns", "300 crowns", False),
    ],
)
def test_a_figure_in_words_supports_the_same_in_digits(ask, write, written, said, is_right):
    answer = ask(write("a.md", f"The fee is {written}."), "What of the fee?", AnswerFromText=said)
    assert (answer.answer, not answer.warnings) == (said, is_right)


@pytest.mark.parametrize(("debt", "is_right"), [("48,000", True), ("52,000", False)])
def test_a_figure_from_a_gist_is_supported_if_the_text_has_it(write, server, model, debt, is_right):
    said = {"answer": f"The river runs on, and {debt} are owed.", "found": True, "cited": "#1", "inferred": False}
    server.script = by_stage(Gist=f"They owe {debt}.", LookUpPages="page 1", AnswerFromText=said)
    book = write("a.txt", f"The river runs on.\n\n{story(1500)}\n\nThe sum was 48,000.")
    assert (not sourcewise.ask(book, "Sum it up.", program="readagent", model=model).warnings) == is_right


def test_a_question_on_everything_of_a_kind_reads_the_whole_text(write, server, model):
    server.script = by_stage(ChooseScope="C", Gist="A river.", AnswerFromText="river")
    answer = sourcewise.ask(write("a.txt", story(9000)), "List all the places.", model=model)
    assert answer.steps[0].startswith("Chose readagent")


def test_a_date_function_with_no_sure_translation_goes_back_to_the_model(ask, server, orders):
    count = "SELECT count(*) FROM orders WHERE day > "
    answer = ask(
        orders,
        "How many orders in the last three months?",
        WriteSql=f"{count}ADD_MONTHS(SYSDATE, -3)",
        RepairSql=f"{count}date('now', '-3 month')",
    )
    assert (answer.values, stages(server)) == ([2], ["WriteSql", "RepairSql"])


@pytest.mark.parametrize("form", ["Sql: none\nCaveat: {}", "none\n{}", "{}"])
@pytest.mark.parametrize("reason", ["I cannot write a SELECT for this: no costs.", "Update dates are not stored."])
def test_the_model_may_decline(ask, server, orders, form, reason):
    answer = ask(orders, "What is the margin?", WriteSql=form.format(reason))
    assert (answer.status, answer.caveat, stages(server)) == ("not_found", reason, ["WriteSql"])


def test_the_model_may_say_that_a_text_does_not_answer(ask, write):
    reply = "Answer: Der Text nennt keine Gebühr.\nFound: no"
    answer = ask(write("a.md", "Die Gebühr fehlt hier."), "Wie hoch ist die Gebühr?", AnswerFromText=reply)
    assert (answer.status, answer.evidence, answer.caveat) == ("not_found", [], "Der Text nennt keine Gebühr.")


@pytest.mark.parametrize(
    "reply", ["Found: no", "Answer:\nFound: No - not stated", '{"answer": "", "found": false}', "Not found."]
)
def test_any_plain_way_of_finding_nothing_is_not_found(ask, write, reply):
    assert ask(write("a.md", "It rains."), "What is the fee?", AnswerFromText=Reply(reply)).status == "not_found"


@pytest.mark.parametrize(
    "wrapped",
    [
        "{}",
        "`{}`",
        "Sql: <{}>\nCaveat: N/A",
        "Use `{}`.",
        "-- SELECT them all\n{}; -- done here now",
        "**SQL**\n```sql\n{}\n```",
        "Here is the query:\n\n{}",
    ],
)
@pytest.mark.parametrize("sql", ["SELECT count(*) /* all; really */ FROM orders", "select count(*)\nFrom orders"])
def test_a_query_is_found_in_whatever_wraps_it(ask, orders, wrapped, sql):
    answer = ask(orders, "How many?", WriteSql=wrapped.format(sql))
    assert (answer.values, answer.caveat, answer.warnings) == ([3], "", [])


@pytest.mark.parametrize("remark", ["(Note: all of them count)", "(This counts all of them.)"])
def test_a_remark_in_brackets_is_no_part_of_the_query(ask, orders, remark):
    answer = ask(orders, "How many?", WriteSql=f"SELECT\n(Select count(*) from orders)\n{remark}")
    assert (answer.values, answer.caveat) == ([3], remark)


@pytest.mark.parametrize("reply", ["{0}\n{1}", "{0}\n\n{1}", "{1}\n```sql\n{0}\n```", "Sql: {0}\nCaveat: {1}"])
def test_an_assumption_is_shown_with_the_answer(cli, server, orders, reply):
    caveat = "There is no cost data; this is revenue, not margin."
    server.script = by_stage(WriteSql=reply.format("SELECT sum(Amount) FROM orders", caveat))
    assert f"\nNote: {caveat}\n" in cli("ask", orders, "-q", "What is the margin?", *server.flags).out


@pytest.mark.parametrize("reply", ["None", "Unknown"])
def test_a_word_for_nothing_can_be_an_answer(ask, write, reply):
    assert ask(write("a.md", f"Allergies: {reply}."), "Which allergies?", AnswerFromText=reply).values == [reply]


def test_a_stored_amount_is_not_replaced_by_a_count(ask, write):
    graph, path = write("g.txt", "Acme|employees|about 500\n"), {"path": "employees", "then": "count"}
    answer = ask(graph, "How many employees does Acme have?", SelectPath=path, WriteOperations="list")
    assert (answer.values, answer.warnings) == (["about 500"], [])


@pytest.mark.parametrize("replies", [{"SelectRelations": ["none"]}, {"JudgeSufficiency": False}])
def test_stepwise_reading_can_find_nothing(ask, films, replies):
    assert (
        ask(films, "What was the budget of Heat?", settings={"strategy": "stepwise"}, **replies).status == "not_found"
    )


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["Nord", "10", "Süd", "10"], [["Nord", 10], ["Süd", 10]]),
        (["Nord", "Süd", "10", "10"], [["Nord", 10], ["Süd", 10]]),
        (["10", "10"], [10, 10]),
    ],
)
def test_rows_that_are_read_stay_rows(ask, write, cells, values):
    replies = {"SelectColumns": ["region", "amount"], "SelectRows": ["row 1", "row 3"], "AnswerFromCells": cells}
    assert ask(write("s.csv", SALES), "Who sold lamps, for what?", ChooseMethod="read", **replies).values == values


@pytest.mark.parametrize(
    ("name", "content", "questions", "replies", "values"),
    [
        (
            "s.csv",
            SALES,
            ["What did Nord sell in all?", "Was hat Nord insgesamt verkauft?"],
            {"ChooseMethod": "query", "WriteSql": "SELECT sum(amount) FROM s WHERE region = 'Nord'"},
            [15],
        ),
        (
            "g.txt",
            "Heat|starred|Al\nHeat|starred|Bob\n",
            ["How many actors are in Heat?", "Wie viele Schauspieler spielen in Heat?"],
            {"SelectPath": {"path": "starred", "then": "count"}, "WriteOperations": "count"},
            [2],
        ),
        (
            "g.txt",
            "Heat|directed_by|Al\nThief|directed_by|Al\nJaws|directed_by|Bob\n",
            ["Who made the most films?", "Wer hat die meisten Filme gedreht?"],
            {
                "SelectSet": {"chosen_set": "directed_by", "then": "superlative"},
                "WriteOperations": "highest count(~directed_by)",
            },
            ["Al"],
        ),
        (
            "book.txt",
            story(9000),
            ["Summarise the book in five bullet points", "Fasse das Buch in fünf Punkten zusammen"],
            {"ChooseScope": "B", "Gist": "A river.", "AnswerFromText": "river"},
            ["river"],
        ),
    ],
    ids=["table", "count", "rank", "summary"],
)
def test_english_and_german_take_the_same_route(ask, server, write, name, content, questions, replies, values):
    source, routes = write(name, content), []
    for question in [questions[0], *questions]:  # the first makes any memory
        answer = ask(source, question, **replies)
        assert (answer.values, answer.warnings) == (values, [])
        routes.append((stages(server), answer.steps))
    assert routes[1] == routes[2]
    assert name != "book.txt" or answer.steps[0].startswith("Chose readagent")


@pytest.mark.parametrize("is_compiled", [False, True])
def test_every_gold_query_of_spider_scores_right_and_few_take_a_second_call(shared, server, model, is_compiled):
    data = sourcewise.load_dataset(f"spider:{shared}/spider")
    program = sourcewise.compile("structgpt", data, limit=150, model=model, track=False) if is_compiled else "structgpt"
    server.calls.clear()
    gold = {row["question"].strip(): row["sql"] for row in data["test"]}
    server.script = lambda call: gold[call.question.rpartition("Question: ")[2]]
    run = sourcewise.evaluate(program, data, settings={"max_schema_tokens": 10_000}, model=model, track=False)
    assert (run.n, run.score, stages(server).count("WriteSql")) == (788, 1, 788)
    assert len(server.calls) <= 1.02 * 788
    warned = [each for each in run.outcomes if any("query" in warning for warning in each.details["warnings"])]
    assert len(warned) <= 0.02 * 788


RELATIONS = {
    "director": "directed_by",
    "writer": "written_by",
    "actor": "starred_actors",
    "year": "release_year",
    "language": "in_language",
    "tags": "has_tags",
    "tag": "has_tags",
    "genre": "has_genre",
    "imdbvotes": "has_imdb_votes",
    "imdbrating": "has_imdb_rating",
}


def gold_paths(folder):
    """MetaQA names each question's kind as `actor_to_movie_to_year`."""
    paths = {}
    for kinds in Path(folder).glob("*-hop/qa_test_qtype.txt"):
        lines = (kinds.parent / "vanilla" / "qa_test.txt").read_text().splitlines()
        for line, kind in zip(lines, kinds.read_text().split(), strict=True):
            ends = kind.split("_to_")
            steps = (RELATIONS.get(to) or f"~{RELATIONS[start]}" for start, to in pairwise(ends))
            paths[re.sub(r"[\[\]]", "", line.partition("\t")[0])] = " > ".join(steps)
    return paths


@pytest.mark.parametrize("is_compiled", [False, True])
def test_gold_paths_of_metaqa_score_right_in_one_call(shared, server, model, is_compiled):
    data, paths = sourcewise.load_dataset(f"metaqa:{shared}/metaqa"), gold_paths(shared / "metaqa")
    program = sourcewise.compile("structgpt", data, limit=150, model=model, track=False) if is_compiled else "structgpt"
    examples, warned = data.examples(limit=450), 0
    for example in examples:
        server.script = by_field(path=paths[re.sub(r"[\[\]]", "", example.question)])
        answer = sourcewise.ask(example.source, example.question, program=program, model=model)
        assert (set(answer.values), answer.usage.calls) == (set(example.answer), 1), example.question
        warned += bool(answer.warnings)
    assert warned <= 0.02 * len(examples)


def test_one_setting_restores_each_of_the_papers_ways(ask, server, write, films):
    def prompt_of(stage):
        return next("\n".join(call.texts) for call in server.calls if call.stage == stage)

    book = write("book.txt", story(400))
    ask(book, "Why?", "readagent", {"gist_style": "shortened", "answer_length": "full"}, ShortenPage="A river.")
    assert stages(server) == ["ShortenPage", "AnswerInFull"]
    ask(
        films,
        "Who starred in Heat?",
        settings={"strategy": "stepwise", "triples_judged": 9},
        SelectRelations=["starred"],
    )
    assert "(X, starred, Al Pacino)\n(X, starred, Robert De Niro)" in prompt_of("JudgeSufficiency")
    settings = {"method": "read", "free_answers": True}
    assert ask(write("s.csv", SALES), "Twice Nord's?", settings=settings, AnswerFromRows="30").values == ["30"]
