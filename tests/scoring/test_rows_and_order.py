"""Our metrics see pairings, order, signs and units, and still take right answers as right."""

import csv
import json
from pathlib import Path

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import by_stage, field_of

import sourcewise
from sourcewise.questions.answers import answer_cell, read_answer, rows_in
from sourcewise.questions.feedback import correct_as_typed
from sourcewise.scoring.metrics import METRICS

STAFF = """
CREATE TABLE staff (name TEXT, team TEXT, sales INT, calls INT, bonus REAL);
INSERT INTO staff VALUES ('Jane', 'red', 21, 40, NULL), ('Steve', 'red', 18, 50, 2.5), ('Ann', 'blue', 18, 30, 1.5),
  ('Bo', 'blue', 7, 10, 4);
"""
RIGHT = [["Jane", 21], ["Steve", 18]]
SWAPPED = [["Jane", 18], ["Steve", 21]]
RANKING = "SELECT name FROM staff ORDER BY sales DESC"


@pytest.fixture
def staff(database):
    return database(STAFF, "staff.db")


@pytest.fixture
def marks(staff):
    """Score one answer against one row of a sheet, by the default metric or by another."""

    def scored(said, metric=None, source=staff, **cells):
        with Path("q.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["question", *cells], ["Which?", *cells.values()]])
        Path("p.jsonl").write_text(json.dumps({"id": 0, "answer": said}))
        run = sourcewise.score("p.jsonl", sourcewise.load_dataset("q.csv", source=source), metric=metric, track=False)
        assert not run.errors, run.outcomes[0].error
        return run.score

    return scored


@pytest.fixture
def asked(staff, server, model):
    """Score the answer that a user would get from the model's query."""

    def scored(query, **cells):
        server.script = lambda _: query
        data = sourcewise.load_dataset([{"question": "Which?", **cells}], source=staff)
        run = sourcewise.evaluate("structgpt", data, model=model, track=False, out="out.jsonl")
        assert not run.errors, run.outcomes[0].error
        assert sourcewise.score("out.jsonl", data, track=False).metrics == run.metrics
        return run.score

    return scored


@pytest.mark.parametrize("metric", ["accuracy", "answer_match"])
@pytest.mark.parametrize(
    "typed",
    [
        "Jane | 21\nSteve | 18",
        "Jane|21\r\nSteve|18\r\n",
        '[["Jane", 21], ["Steve", 18]]',
        "Jane|21|Steve|18",
        "Jane, 21; Steve, 18",
        "Jane, 21|Steve, 18",
        "Jane, 21\nSteve, 18",
        "Jane: 21, Steve: 18",
        "Jane 21, Steve 18",
        "Jane (21), Steve (18)",
        "Jane - 21; Steve - 18",
        "Jane, 21, Steve, 18",
    ],
)
def test_rows_keep_their_pairings_however_they_are_typed(marks, typed, metric):
    for said in (RIGHT, [[18, "steve"], [21.0, "jane"]], ["Steve", 18, "Jane", 21], "Steve, 18; Jane, 21"):
        assert marks(said, metric, answer=typed) == 1, said
    every_pair = [*RIGHT, *SWAPPED]
    for said in (SWAPPED, every_pair, RIGHT[:1], ["Jane", 18, "Steve", 21], "Jane, 18; Steve, 21"):
        assert marks(said, metric, answer=typed) == 0, said


@pytest.mark.parametrize(
    ("typed", "said", "score"),
    [
        ("Jane|Steve|21|18", RIGHT, 1),
        ("Jane|Steve|21|18", SWAPPED, 0),
        ("Jane|Steve|red", [["Jane", "red"], ["Steve", "red"]], 1),
        ("Jane|red|Ann|blue", [["Jane", "blue"], ["Ann", "red"]], 0),
        ("1 | 2\n3 | 4", [[2, 1], [4, 3]], 1),
        ("1 | 2\n3 | 4", [[2, 1], [3, 4]], 0),
        ("Jane | \nSteve | 2.5", [["Steve", 2.5], ["Jane", None]], 1),
        ("Jane | \nSteve | 2.5", [["Steve", None], ["Jane", 2.5]], 0),
        ("Jane|Steve|2.5|Ann|1.5", [["Ann", 1.5], ["Jane", None], ["Steve", 2.5]], 1),
        ("Jane|Steve|2.5|Ann|1.5", [["Ann", 2.5], ["Jane", None], ["Steve", 1.5]], 0),
        ("Jane, 1,200; Steve, 900", [["Jane", 1200], ["Steve", 900]], 1),
        ("Doe, Jane|Roe, Ann", ["Roe, Ann", "Doe, Jane"], 1),
        ("March 5, 2023; April 1, 2023", ["2023-04-01", "2023-03-05"], 1),
        ("Jane|Steve", ["Steve", "Jane", "Steve"], 1),
        ("Jane|Steve", "Steve, Jane", 1),
        ("18|18|21", [18, 21, 21], 0),
        ("3, 5", "5, 3", 0),
        ("1. May|2. May", ["May"], 0),
        ("1. Scope|2. Terms", ["2. Terms", "1. Scope"], 1),
    ],
)
def test_lists_and_rows_of_other_shapes(marks, typed, said, score):
    assert marks(said, answer=typed) == score


def test_answer_match_forgives_other_columns_but_not_other_pairings(marks):
    gold = {"answer": "Jane Doe | 21.5\nSteve Roe | 18.2", "ordered": "yes"}
    right = [["Jane", "Doe", 21.46, "2024-01-05"], ["Steve", "Roe", 18.2, "2024-02-01"]]
    swapped = [["Jane", "Doe", 18.2, "2024-01-05"], ["Steve", "Roe", 21.46, "2024-02-01"]]
    assert [marks(said, "answer_match", **gold) for said in (right, swapped, right[::-1])] == [1, 0, 0]


@pytest.mark.parametrize("metric", ["accuracy", "answer_match"])
@pytest.mark.parametrize(
    "gold",
    [
        {"answer": "Jane|Steve|Bo", "ordered": "yes"},
        {"answer": "Jane, Steve, Bo", "ordered": "TRUE"},
        {"answer": "1. Jane|2. Steve|3. Bo"},
        {"answer": "1) Jane\n2) Steve\n3) Bo"},
        {"answer": "1. Jane, 2. Steve, 3. Bo"},
        {"answer": "Jane > Steve > Bo"},
        {"answer": "Jane|Steve|Bo", "sql": "SELECT name FROM staff WHERE name != 'Ann' ORDER BY sales DESC"},
        {"answer": "Jane|Steve|Bo", "sql": RANKING},
    ],
)
def test_a_ranking_counts_in_its_order(marks, gold, metric):
    assert marks(["Jane", "Steve", "Bo"], metric, **gold) == 1
    assert marks(["Bo", "Steve", "Jane"], metric, **gold) == 0
    assert marks([["Bo", "Steve", "Jane"]], metric, **gold) == 0
    assert marks([], metric, **gold) == 0


@pytest.mark.parametrize(
    "gold",
    [
        {"answer": "Jane|Steve|Ann|Bo"},
        {"answer": "Jane|Steve|Ann|Bo", "sql": RANKING, "ordered": "no"},
        {"sql": RANKING, "ordered": "no"},
        {"sql": f"SELECT name FROM ({RANKING})"},
        {"sql": "SELECT name FROM staff WHERE team != 'order by'"},
    ],
)
def test_order_counts_only_where_the_gold_data_says_so(marks, gold):
    assert marks(["Bo", "Ann", "Jane", "Steve"], **gold) == 1


@pytest.mark.parametrize(
    "gold",
    [
        {"sql": RANKING},
        {"sql": "SELECT DISTINCT name FROM staff GROUP BY name ORDER BY -sum(sales);"},
        {"answer": "Jane|Steve|Ann|Bo", "sql": RANKING},
        {"answer": "Jane|Ann|Steve|Bo", "sql": RANKING, "ordered": "yes"},
        {"answer": "1. Jane|2. Steve|2. Ann|4. Bo"},
    ],
)
def test_rows_that_tie_may_come_in_any_order(marks, gold):
    orders = ("Jane Steve Ann Bo", "Jane Ann Steve Bo", "Ann Jane Steve Bo", "Jane Ann Bo Steve")
    assert [marks(order.split(), **gold) for order in orders] == [1, 1, 0, 0]


def test_a_flat_answer_of_an_earlier_release_gets_its_rows_from_its_query(marks):
    gold = {"answer": "21|40|18|50", "sql": "SELECT sales, calls FROM staff WHERE team = 'red'"}
    assert [marks(said, **gold) for said in ([[50, 18], [40, 21]], [[21, 18], [40, 50]])] == [1, 0]


def test_an_edited_answer_overrules_its_query(marks):
    assert [marks(said, answer="Ann", sql="SELECT max(name) FROM staff") for said in (["Ann"], ["Steve"])] == [1, 0]
    assert marks(["Ann"], answer="Ann", sql="SELECT nothing FROM nowhere") == 1


def test_an_unknown_mark_of_order_is_refused_by_its_line(cli, write, staff):
    sheet = write("q.csv", "question,answer,ordered\nWho?,Ann,perhaps\n")
    assert cli("eval", sheet, "--source", staff).refused(2, "line 2", "yes, no or empty")


@pytest.mark.parametrize("metric", ["accuracy", "answer_match", "number"])
@pytest.mark.parametrize(
    ("gold", "said", "score"),
    [
        ("$5", "5%", 0),
        ("5%", "$5", 0),
        ("$5", "€5", 0),
        ("$5", "5 euros", 0),
        ("5 kg", "5 lb", 0),
        ("20 °C", "20 °F", 0),
        ("-4 degrees", "4 degrees", 0),
        ("(1,200)", "1200", 0),
        ("$4.2 million", "$4.2 billion", 0),
        ("0.0000001", "0.0000004", 0),
        ("0", "-0.0000002", 0),
        ("$5", 5, 1),
        ("$5", "5.00 USD", 1),
        ("5%", "5 percent", 1),
        ("120 kg", 120, 1),
        ("120", "120 kg", 1),
        ("5 kg", "5 kilograms", 1),
        ("−4 °C", "minus 4 degrees", 1),
        ("(1,200)", -1200, 1),
        ("$4.2 million", 4_200_000, 1),
        ("0", 5.55e-17, 1),
        ("0.333333333333333", 0.3333333, 1),
    ],
)
def test_signs_and_units_count(gold, said, score, metric):
    assert METRICS[metric](dspy.Example(answer=[gold]), sourcewise.Answer.of([said])) == score


def test_units_stay_with_their_rows(marks):
    gold = "rate | 5%\nfee | $5"
    answers = ([["rate", "5%"], ["fee", "$5"]], [["rate", 5], ["fee", 5]], [["rate", "$5"], ["fee", "5%"]])
    assert [marks(said, answer=gold) for said in answers] == [1, 1, 0]


@pytest.mark.parametrize(
    ("gold", "said", "score"),
    [
        ("$5", "It costs 5 dollars in total.", 1),
        ("$5", "It rose by five percent.", 0),
        ("-4", "It fell to minus four.", 1),
        ("-4", "It was 4 in 2023.", 0),
    ],
)
def test_the_figure_in_a_sentence_has_its_sign_and_unit(gold, said, score):
    assert METRICS["number"]({"answer": [gold]}, {"answer": said}) == score


@pytest.mark.parametrize(
    ("gold", "said", "score"),
    [
        ("-4 degrees", "4 degrees", 0),
        ("-4 degrees", "minus 4 degrees", 1),
        ("-4 degrees", "−4 degrees", 1),
        ("4 degrees", "5 degrees", 0),
        ("it fell to -4 degrees at night", "it fell to 4 degrees at night", 0),
        ("a fee of $5", "a fee of 5%", 0),
        ("sales of $4.2 million", "sales of $4.2 billion", 0),
        ("3.5", "5.3", 0),
        ("(1,200)", "-1,200", 1),
        ("(1,200)", "1,200", 0),
        ("(1,200)", "net (1,200)", 2 / 3),
        ("1,200 ships", "1200 ships", 1),
        ("from 1914-1918", "from 1914 to 1918", 6 / 7),
        ("17 years", "17", 2 / 3),
        ("the old harbour", "Harbour", 2 / 3),
        ("Jane, 21; Steve, 18", "Steve 18, and 21 Jane", 8 / 9),
        ("Jane, 21; Steve, 18", "Jane 18, Steve 21", 0),
        ("Jane | 21\nSteve | 18", "Jane 21, Steve 18", 1),
        ("Jane | 21\nSteve | 18", "Jane 18, Steve 21", 0),
        ("Jane | 21\nSteve | 18", "Jane", 0.4),
        ("1. Jane|2. Steve|3. Bo", "Jane, Steve, Bo", 1),
        ("1. Jane|2. Steve|3. Bo", "Bo, Steve, Jane", 0),
    ],
)
def test_shared_words_do_not_excuse_a_wrong_figure_pairing_or_order(marks, write, gold, said, score):
    assert marks(said, "token_f1", source=write("notes.md", "Some notes."), answer=gold) == pytest.approx(score)


def test_a_ranking_on_a_graph_is_scored_whole(marks, films):
    gold = {"answer": "Thief|Heat", "ordered": "yes"}
    assert [marks(said, source=films, **gold) for said in (["Thief", "Heat"], ["Heat", "Thief"])] == [1, 0]


@pytest.mark.parametrize(
    ("gold", "query", "score"),
    [
        ("SELECT sum(sales) / sum(calls) * 130 FROM staff", "SELECT 64.0", 1),
        ("SELECT sum(sales) / sum(calls) * 130 FROM staff", "SELECT 0", 0),
        ("SELECT 1.0 * sales / calls FROM staff", "SELECT sales / calls FROM staff", 1),
        ("SELECT name FROM staff ORDER BY bonus LIMIT 1", "SELECT 'Ann'", 1),
        ("SELECT name FROM staff ORDER BY bonus LIMIT 1", "SELECT 'Jane'", 0),
        (f"{RANKING} LIMIT 2", "SELECT name FROM staff WHERE sales > 7 ORDER BY sales DESC, name", 1),
        (f"{RANKING} LIMIT 2", f"{RANKING} LIMIT 2", 1),
        (f"{RANKING} LIMIT 2", RANKING, 0),
        ("SELECT DISTINCT team FROM staff", "SELECT team FROM staff", 0),
    ],
)
def test_a_users_gold_query_means_what_the_product_would_make_of_it(asked, gold, query, score):
    assert asked(query, sql=gold) == score


def test_an_answer_that_cuts_a_tie_short_leaves_the_whole_tie_right(asked):
    query = "SELECT name FROM staff WHERE sales < 20 ORDER BY sales DESC LIMIT 1"
    assert asked(query, answer="Steve", sql=query) == 1


def test_a_benchmark_scores_the_query_as_written(write, staff, server, model):
    record = {"db_id": "staff", "question": "Which?", "query": "SELECT sales / calls FROM staff"}
    write("spider/dev.json", json.dumps([record]))
    write("spider/database/staff/staff.sqlite", staff.read_bytes())
    for query, score in ((record["query"], 1), ("SELECT 1.0 * sales / calls FROM staff", 0)):
        server.script = lambda _, query=query: query
        run = sourcewise.evaluate("structgpt", "spider:spider", model=model, track=False, out="out.jsonl")
        assert run.score == sourcewise.score("out.jsonl", "spider:spider", track=False).score == score


@pytest.mark.parametrize("gold", [[], ["2"], ["2", "3"]])
@pytest.mark.parametrize("metric", [name for name in METRICS if name != "look_up_recall"])
def test_an_ambiguous_answer_is_never_right(gold, metric):
    assert METRICS[metric](dspy.Example(answer=gold), sourcewise.Answer.of([2, 3], status="ambiguous")) == 0


def test_drawn_questions_keep_their_rows_and_order(cli, server, database):
    def picking_the_draft(call):
        wanted = field_of(call, "Question")
        return next(line.lstrip("- ")[0] for line in call.question.splitlines()[::-1] if line.endswith(f" {wanted}"))

    source = database(STAFF.replace("18, 30", "12, 30").replace("NULL", "3"), "staff.db")
    server.script = by_stage(WordQuestion=lambda call: field_of(call, "Draft"), AskBack=picking_the_draft)
    assert cli("questions", source, "--count", 200, "--out", "drawn.csv", *server.flags).status == 0
    data = sourcewise.load_dataset("drawn.csv")
    examples = [each for split in data for each in data.examples(split)]
    paired = [each for each in examples if each.rows and len({row[1] for row in each.rows}) == len(each.rows)]
    ranked = [each for each in examples if each.ordered]
    assert min(len(paired), len(ranked)) > 3
    assert " | " in Path("drawn.csv").read_text()

    def score(example, rows):
        return METRICS["accuracy"](example.without("sql"), sourcewise.Answer.of(map(list, rows)))

    for example in examples:
        rows = example.source.guard.run(example.sql).rows
        assert (score(example, rows), score(example, rows[::-1])) == (1, not example.ordered), example.sql
    for example in paired:
        names, values = zip(*example.rows, strict=True)
        assert score(example, zip(names, values[::-1], strict=True)) == 0


def test_feedback_keeps_its_rows_and_order(server, model, staff):
    server.script = lambda _: "SELECT name, sales FROM staff WHERE team = 'red' ORDER BY sales DESC"
    sourcewise.confirm(sourcewise.ask(staff, "Ranked?", model=model), staff, "f.csv")
    sourcewise.correct("Listed?", staff, "f.csv", right=RIGHT, ordered=False)
    correct_as_typed("Typed?", staff, "f.csv", json.dumps(RIGHT))
    rows = [["Jane", "21"], ["Steve", "18"]]
    kept = sourcewise.load_dataset("f.csv")["train"]
    assert (list(kept["rows"]), list(kept["ordered"])) == ([rows] * 3, [True, False, None])
    sourcewise.correct("Ranked?", staff, "f.csv", right="Jane")
    corrected = sourcewise.load_dataset("f.csv")["train"][0]
    assert (corrected["rows"], corrected["ordered"]) == ([], None)


CELLS = st.text('ab1 |\n,=-["', max_size=4).map(str.strip)


@given(st.integers(1, 3).flatmap(lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), max_size=4)))
def test_an_answer_reads_back_as_it_was_written(rows):
    values = [cell for row in rows for cell in row if cell]
    assert read_answer(answer_cell(values, rows_in(rows))) == (values, rows_in(rows))


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(-2, 2), st.integers(5, 6)), min_size=2, max_size=5),
    st.data(),
)
def test_rows_are_right_in_any_order_of_columns_and_wrong_with_any_cell_changed(rows, data):
    gold = dspy.Example(answer=[list(row) for row in rows])
    columns = data.draw(st.permutations(range(3)))
    shuffled = [[row[at] for at in columns] for row in data.draw(st.permutations(rows))]
    for metric in ("accuracy", "answer_match"):
        assert METRICS[metric](gold, sourcewise.Answer.of(shuffled)) == 1
    changed = [[rows[0][0], rows[0][1] + 1, rows[0][2]], *map(list, rows[1:])]
    assert METRICS["accuracy"](gold, sourcewise.Answer.of(changed)) == 0


@given(st.text("1.,-−$%( )|;:>\nekİſ") | st.text(), st.text("15.,-$%( );\nfİve") | st.text())
def test_any_text_is_right_against_itself_and_gets_a_score_against_another(gold, other):
    example = dspy.Example(answer=[gold])
    for metric in ("accuracy", "answer_match", "token_f1"):
        assert METRICS[metric](example, dspy.Prediction(answer=gold)) == 1
    for metric in ("accuracy", "answer_match", "token_f1", "number"):
        assert 0 <= METRICS[metric](example, dspy.Prediction(answer=other)) <= 1


def test_a_file_that_is_mostly_one_answers_rows_still_opens_and_takes_more(staff):
    rows = [[f"name {at}", str(at), "x; y"] for at in range(300)]
    sourcewise.correct("All of them?", staff, "f.csv", right=rows)
    sourcewise.correct("Again?", staff, "f.csv", right=rows)
    kept = sourcewise.load_dataset("f.csv")["train"]
    assert list(kept["rows"]) == [rows, rows]


@pytest.mark.parametrize("metric", ["accuracy", "answer_match"])
@pytest.mark.parametrize(
    ("gold", "said", "score"),
    [
        ("1.10", "1.1", 0),
        ("1.1", "1.10", 0),
        ("1.1|1.10", ["1.1"], 0),
        ("1.10", "1.10", 1),
        ("1.1, 1.10", ["1.10", "1.1"], 1),
        ("2.50", 2.5, 1),
    ],
)
def test_versions_that_the_source_keeps_apart_are_two_answers(marks, write, metric, gold, said, score):
    releases = write("releases.csv", "version,price\n1.1,2.50\n1.2,3\n1.10,4\n")
    assert marks(said, metric, releases, answer=gold) == score


@pytest.mark.parametrize(("said", "score"), [("SELECT '2.2'", 0), ("SELECT '2.20'", 1)])
def test_execution_tells_versions_apart(marks, database, said, score):
    source = database("CREATE TABLE r (id INT, v TEXT); INSERT INTO r VALUES (1, '2.2'), (2, '2.20')", "r.db")
    assert marks(said, "execution", source, sql="SELECT v FROM r WHERE id = 2") == score


@pytest.mark.parametrize(("said", "score"), [(RIGHT, 1), (RIGHT[::-1], 0), (SWAPPED, 0)])
def test_numbered_rows_are_a_ranking(marks, said, score):
    assert marks(said, answer="1. Jane | 21\n2. Steve | 18") == score
