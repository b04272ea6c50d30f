import pytest
from scripted import by_field

import sourcewise
from sourcewise.lm.tokens import estimate_tokens

GAMES = (
    "year,city,country,nations\n1896,Athens,Greece,14\n1900,Paris,France,24\n1908,London,UK,22\n1924,Paris,France,44\n"
)


@pytest.fixture
def games(write):
    return write("games.csv", GAMES)


def test_reading_selects_columns_then_rows_then_cells(cli, server, games):
    server.script = by_field(method="read", columns=["city", "year"], rows=["row 3"], answers=["London"])
    answer = cli("ask", games, "-q", "Where were the 1908 games?", *server.flags, "--json").json
    assert [call.field for call in server.calls] == ["method", "columns", "rows", "answers"]
    assert server.calls[3].system.startswith("columns: year | city\nrow 3: 1908 | London\n\n")
    assert server.calls[3].options == ["1908", "London", "not found", "1"]
    (cells,) = answer["evidence"]
    assert (answer["values"], cells["kind"], cells["row_ids"], cells["rows"]) == (
        ["London"],
        "cells",
        [3],
        [[1908, "London"]],
    )


@pytest.mark.parametrize(("reply", "values"), [("not found", []), ("0", [0])])
def test_no_selected_row_is_not_found_or_a_count_of_none(server, model, games, reply, values):
    server.script = by_field(method="read", rows=["none"], answers=[reply])
    assert sourcewise.ask(games, "And the 2000 games?", model=model).values == values


def test_even_when_reading_it_is_code_that_counts(server, model, games):
    server.script = by_field(columns=["city"], rows=["row 2", "row 4"], answers=["2"])
    answer = sourcewise.ask(games, "How many games were in Paris?", model=model, settings={"method": "read"})
    assert (answer.values, answer.evidence[0].row_ids) == ([2], [2, 4])


@pytest.mark.parametrize("program", ["structgpt", "direct"])
def test_a_claim_is_verified(server, model, games, program):
    server.script = by_field(method="read", holds=False)
    answer = sourcewise.ask(
        games, "Athens held the games twice", choices=["True", "False"], program=program, model=model
    )
    assert (answer.values, answer.evidence[0].kind) == (["False"], "cells")


def test_a_table_past_the_window_is_paged_under_stable_row_ids(cli, server, write):
    table = write("t.csv", "name,code\n" + "".join(f"Item {n},C{n}\n" for n in range(1, 601)))
    server.script = by_field(rows=lambda call: ["row 577" if "row 577" in call.options else "none"], answers=["C577"])
    flags = ("--set", "method=read", "--context-window", 1500, *server.flags, "--json")
    answer = cli("ask", table, "-q", "What is the code of Item 577?", *flags).json
    offered = [option for call in server.calls if call.field == "rows" for option in call.options if option != "none"]
    assert offered == [f"row {n}" for n in range(1, 601)]
    assert (answer["values"], answer["evidence"][0]["row_ids"]) == (["C577"], [577])
    assert all(estimate_tokens("".join(call.texts)) + call.body["max_tokens"] < 1500 for call in server.calls)


def test_counts_and_sums_cover_all_rows(server, model, write):
    table = write("big.csv", "id,amount\n" + "".join(f"r{n},{n}\n" for n in range(1, 50_001)))
    server.script = by_field(text="SELECT count(*), sum(amount) FROM big")
    assert sourcewise.ask(table, "Count and sum", model=model).values == [[50_000, 1_250_025_000]]


@pytest.mark.parametrize(
    ("question", "settings"), [("What is the average of nations?", {}), ("Where?", {"max_rows": 3})]
)
def test_auto_uses_sql_if_the_model_wants_it_and_for_large_tables(server, model, games, question, settings):
    server.script = by_field(method="read" if settings else "query", text="SELECT avg(nations) FROM games")
    assert sourcewise.ask(games, question, model=model, settings=settings).values == [26]


def test_auto_falls_back_to_reading_and_says_so(server, model, games):
    server.script = by_field(text="SELECT zzz FROM games", columns=["city"], rows=["row 1"], answers=["Athens"])
    answer = sourcewise.ask(games, "Which city had the fewest nations?", model=model)
    assert (answer.values, answer.fallback) == (["Athens"], True)


def test_direct_reads_the_table_and_checks_its_answer(server, model, games):
    server.script = by_field(text="London")
    answer = sourcewise.ask(games, "Where in 1908?", program="direct", model=model)
    assert (answer.evidence[0].row_ids, answer.warnings) == ([3], [])


@pytest.mark.parametrize(
    ("question", "answer", "sql"),
    [
        ("Which country is Athens in?", "Greece", "SELECT country FROM games WHERE city = 'Athens'"),
        ("How many games were in Paris?", "2", "SELECT COUNT(*) FROM games WHERE city = 'Paris'"),
        ("Which city had the fewest nations?", "Athens", "SELECT city FROM games ORDER BY nations LIMIT 1"),
        ("How many games had more than 20 nations?", "3", "SELECT COUNT(*) FROM games WHERE nations > 20"),
        ("What is the total of nations in France?", "68", "SELECT SUM(nations) FROM games WHERE country = 'France'"),
    ],
)
def test_labels_finds_a_query_that_reproduces_the_answer(model, games, write, question, answer, sql):
    data = sourcewise.load_dataset(write("train.csv", f"question,answer\n{question},{answer}\n"), source=games)
    assert sourcewise.compile("structgpt", data, model=model, track=False).table.sql.write.demos[0]["sql"] == sql


@pytest.mark.parametrize(
    ("question", "answer", "queries"),
    [
        ("What were total sales in the South?", "110", ["SELECT SUM(amount) FROM s WHERE region = 'South'"]),
        (
            "Which region had the most amount?",
            "South",
            ["SELECT region FROM s GROUP BY region ORDER BY SUM(amount) DESC LIMIT 1"],
        ),
        ("Which rep had the highest qty?", "Ana", []),
        ("Which rep had the lowest sales?", "Di", []),
    ],
)
def test_labels_tries_each_measure_and_learns_no_query_that_matches_by_luck(model, write, question, answer, queries):
    sales = write("s.csv", "region,rep,qty,amount\nSouth,Ana,8,50\nSouth,Ben,3,60\nWest,Cy,8,70\nWest,Di,1,5\n")
    data = sourcewise.load_dataset(write("train.csv", f"question,answer\n{question},{answer}\n"), source=sales)
    program = sourcewise.compile("structgpt", data, model=model, track=False)
    assert [demo["sql"] for demo in program.table.sql.write.demos] == queries
    assert ("guessed from an answer alone: 1" in str(program.provenance["report"])) == bool(queries)


@pytest.mark.parametrize(
    ("table", "queries"),
    [("rep,amount\nAna,60\nDi,\n", 1), ("rep,age,amount\nAna,60,70\nBen,30,70\nCy,20,60\n", 0)],
)
def test_an_empty_runner_up_is_no_tie_but_a_tied_measure_is_a_rival(model, write, table, queries):
    labelled = write("train.csv", "question,answer\nWhich rep had the highest sales?,Ana\n")
    program = sourcewise.compile("structgpt", labelled, source=write("s.csv", table), model=model, track=False)
    assert len(program.table.sql.write.demos) == queries


@pytest.mark.parametrize("question", ["Which rep had the highest total amount?", "Who had the highest total amount?"])
def test_a_total_is_ranked_by_its_sum_though_dates_counts_and_rows_agree(model, write, question):
    sales = write("s.csv", "rep,day,amount\nBen,2024-01-01,5\nAna,2024-01-02,7\nAna,2024-01-03,9\n")
    labelled = write("train.csv", f"question,answer\n{question},Ana\n")
    (demo,) = sourcewise.compile("structgpt", labelled, source=sales, model=model, track=False).table.sql.write.demos
    assert demo["sql"] == "SELECT rep FROM s GROUP BY rep ORDER BY SUM(amount) DESC LIMIT 1"


def test_labels_finds_the_columns_and_rows_where_the_answer_lies(server, model, games, write):
    data = sourcewise.load_dataset(
        write("train.csv", "question,answer\nWhich country is London in?,UK\n"), source=games
    )
    sourcewise.compile("structgpt", data, model=model, out="p.json", track=False)
    sourcewise.ask(games, "Which country is Athens in?", program="p.json", settings={"method": "read"}, model=model)
    assert [call.demos[0][1] for call in server.calls] == [
        '{"columns": ["city", "country"]}',
        '{"rows": ["row 3"]}',
        '{"answers": ["UK"]}',
    ]
    server.script = by_field(text="SELECT country FROM games WHERE city = 'Athens'")
    assert (
        sourcewise.ask(games, "Which country is Athens in?", program="p.json", model=model).evidence[0].kind == "query"
    )
