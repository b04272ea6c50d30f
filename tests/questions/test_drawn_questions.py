"""Questions drawn from a source: code knows the answers, and a model words them."""

import csv
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from scripted import by_stage, copy_nearest_demo, field_of
from wordings import asking_back, faithful

import sourcewise

STORE = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT, status TEXT, age INT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INT REFERENCES customers, amount REAL, placed DATE);
INSERT INTO customers VALUES (1, 'Ada', 'France', 'A', 30), (2, 'O''Neil', 'Peru', 'X', 41),
  (3, '=Cy|Di', 'France', 'A', 41), (4, 'Eve', 'Peru', 'A', 19), (5, 'Flo', 'France', 'X', 25);
INSERT INTO orders VALUES (1, 1, 20.5, '2024-01-05'), (2, 1, 150, '2024-02-01'), (3, 2, 8, '2024-03-09'),
  (4, 3, 61, '2024-03-10');
"""
REPORT = """The harbour at Leith handled 4,200 ships in the last year.

A new crane was bought from Liebherr after the old one failed twice.
"""


def replace_in(call, old, new):
    return SimpleNamespace(question=call.question.replace(old, new))


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def script(server):
    server.script = faithful()


@pytest.fixture
def store(database):
    return database(STORE, "store.db")


def test_a_graphs_questions_have_the_graphs_answers_and_are_marked(cli, server, films):
    made = cli("questions", films, "--count", 60, "--out", "drawn.csv", "--json", *server.flags).json
    rows = rows_of("drawn.csv")
    answers = {row["question"].removeprefix("Tell me: "): set(row["answer"].split("|")) for row in rows}
    assert (made["n"], made["test"], len(answers)) == (len(rows), len(rows) // 5, len(rows))
    assert {(row["origin"], row["source"]) for row in rows} == {("model-written", "films.txt")}
    known = {
        "What is the director of Alien?": {"Ridley Scott"},
        "What are the films whose director is Michael Mann?": {"Heat", "Thief"},
        "What are the films that share directors with Heat?": {"Thief"},
        "What is the year of the films that share directors with Alien?": {"2000"},
        "Which of the films whose director is Ridley Scott has the latest year?": {"Gladiator"},
    }
    drawn = sourcewise.draw_questions(films, count=500, model=sourcewise.connect("scripted", base_url=server.url))
    every = {row["question"]: set(row["answer"]) for split in drawn.values() for row in split}
    assert {text: every.get(f"Tell me: {text}") for text in known} == known
    assert "fewer than 500" in drawn.notes[-1]


def test_the_same_seed_draws_the_same_file(cli, server, films):
    for name, seed in (("a.csv", 1), ("b.csv", 1), ("c.csv", 2)):
        cli("questions", films, "--count", 12, "--seed", seed, "--out", name, "--no-cache", *server.flags)
    assert rows_of("a.csv") == rows_of("b.csv") != rows_of("c.csv")


def test_a_path_that_another_gives_by_chance_is_not_drawn(model, write):
    graph = write(
        "g.txt", "Heat|directed_by|Mann\nHeat|written_by|Mann\nAlien|directed_by|Scott\nAlien|written_by|Dan\n"
    )
    asked = sourcewise.draw_questions(graph, model=model, hold_out=False)["train"]["question"]
    assert "Tell me: What is the director of Alien?" in asked
    assert not [each for each in asked if "of Heat" in each]


def test_a_source_alone_compiles_a_program_that_answers(cli, server, films):
    made = cli("compile", "--source", films, "--out", "p.json", "--no-track", "--json", *server.flags).json
    assert (made["learned"], "model-written" in made["report"][0]) == (True, True)
    assert made["usage"]["calls"] - made["usage"]["replayed_calls"] == len(server.calls) > 0
    server.script = copy_nearest_demo
    asked = ("-q", "What is the year of the films that share directors with Thief?", "--json")
    assert cli("ask", films, "--program", "p.json", *asked, *server.flags).json["values"] == ["1995"]


def test_drawing_reports_its_cost(cli, server, films):
    made = cli("questions", films, "--count", 5, "--out", "drawn.csv", "--no-cache", "--json", *server.flags).json
    assert made["usage"]["calls"] == len(server.calls) > 0


def test_the_teacher_words_the_questions(cli, server, films):
    cli("compile", "--source", films, "--count", 5, "--teacher", "wise", "--out", "p.json", "--no-track", *server.flags)
    assert {call.body["model"] for call in server.calls} == {"wise"}


def test_drawn_queries_give_their_answers_and_read_back(cli, server, store):
    assert cli("questions", store, "--count", 80, "--out", "drawn.csv", *server.flags).status == 0
    examples = [
        each for split in ("train", "val", "test") for each in sourcewise.load_dataset("drawn.csv").examples(split)
    ]
    with closing(sqlite3.connect(store)) as connection:
        for each in examples:
            assert set(each.answer) == {str(cell) for row in connection.execute(each.sql) for cell in row}
    queries = " ".join(each.sql for each in examples)
    assert all(part in queries for part in ("T1.id = T2.customer_id", "'O''Neil'", "GROUP BY", "placed"))
    assert any("=Cy|Di" in each.answer for each in examples)
    assert "ORDER BY age DESC LIMIT 1" not in queries  # two are 41


def test_no_query_is_drawn_that_its_wording_leaves_open(model, database):
    source = database(
        """
        CREATE TABLE airports (id INTEGER PRIMARY KEY, name TEXT, staff INT, logo BLOB);
        CREATE TABLE flights (id INTEGER PRIMARY KEY, origin INT REFERENCES airports, goal INT REFERENCES airports);
        INSERT INTO airports VALUES (1, 'Oslo', 5, x'00'), (2, 'Rome', 7, x'0102'), (3, 'Rome', 9, x'03');
        INSERT INTO flights VALUES (1, 1, 2), (2, 1, 2), (3, 2, 1);
        """,
        "air.db",
    )
    queries = " ".join(sourcewise.draw_questions(source, model=model, hold_out=False)["train"]["sql"])
    assert [part for part in ("'Oslo'", "'Rome'", "JOIN", "logo") if part in queries] == ["'Oslo'"]


def test_a_wording_may_have_a_value_as_a_plural_or_possessive(server, model, store):
    server.script = faithful(
        WordQuestion=lambda call: field_of(call, "Draft").replace("Ada", "Ada's"),
        AskBack=lambda call: asking_back(replace_in(call, "Ada's", "Ada")),
    )
    assert any("Ada's" in each for each in sourcewise.draw_questions(store, model=model)["train"]["question"])


def test_no_path_is_drawn_that_may_or_may_not_count_its_middle(model, write):
    graph = write("g.txt", "Orbit|by|Tom\nDune|by|Olu\nTom|born_in|Accra\nOlu|born_in|Accra\nAnn|born_in|Rome\n")
    drawn = sourcewise.draw_questions(graph, model=model, hold_out=False)["train"]
    assert not [row for row in drawn if "Orbit" in row["question"] and set(row["answer"]) == {"Tom", "Olu"}]


@pytest.mark.parametrize(
    "subjects", ["films (or plays), mostly", "(unlike plays) films", "old, silent films", "films by people, mostly"]
)
def test_a_relation_keeps_its_own_name_where_the_models_noun_misleads(server, model, write, subjects):
    graph = write("g.txt", "Help|has_actor|Ringo\nHelp|year|1965\nTommy|has_actor|Roger\nTommy|year|1975\n")

    def by_name(call):
        readings = re.findall(r"^\W*([A-Z])[.)] (.*)", call.question, re.MULTILINE)
        role = re.search(r"the (\w+) of|$", field_of(call, "Question"))[1]
        return next((at for at, text in readings if re.search(rf"\| (has_)?{role} \|", text)), readings[-1][0])

    nouns = f"Subjects: {subjects}\nRole: creator\nRoles: creators\nLinked: tied to"
    server.script = by_stage(NameRelation=nouns, AskBack=by_name, WordQuestion="What?")
    asked = sourcewise.draw_questions(graph, model=model, hold_out=False)["train"]["question"]
    assert "What is the actor of Help?" in asked
    assert [each for each in asked if "films" in each]
    assert not [each for each in asked if "creator" in each or "plays" in each or "mostly" in each]


def test_a_relations_own_name_keeps_the_ending_of_a_singular_word(server, model, write):
    graph = write("g.txt", "Help|has_status|lost\nHelp|genres|comedy\nTommy|has_status|kept\nTommy|genres|opera\n")

    def by_name(call):
        readings = re.findall(r"^\W*([A-Z])[.)] (.*)", call.question, re.MULTILINE)
        role = re.search(r"the (\w+) of|$", field_of(call, "Question"))[1]
        return next((at for at, text in readings if str(role) in text), readings[-1][0])

    nouns = "Subjects: films\nRole: creator\nRoles: creators\nLinked: tied to"
    server.script = by_stage(NameRelation=nouns, AskBack=by_name, WordQuestion="What?")
    asked = sourcewise.draw_questions(graph, model=model, hold_out=False)["train"]["question"]
    assert {"What is the status of Help?", "What is the genre of Help?"} <= set(asked)


def test_a_servers_address_is_not_stored(model, store):
    source = sourcewise.open_source(store).model_copy(update={"name": "postgresql://ann:***@db.example:5432/store"})
    sourcewise.compile("auto", source=source, count=5, model=model, out="p.json", track=False)
    saved = Path("p.json").read_text()
    assert "drawn from store" in saved
    assert "db.example" not in saved


@pytest.mark.parametrize(
    "fact", ["$4.5 million", "Patrick O'Brien", "Ludwig van Beethoven", "14 March 1921", "March 14, 1921", "12%"]
)
def test_a_figure_date_or_name_is_drawn_whole(server, model, write, fact):
    server.script = by_stage(AskOfPassage="What does the old letter mention?", AnswerBack=fact)
    text = f"# Notes on Old Letters of the North\n\nDuncan Reid's old letter does mention {fact} and 3.5m other things."
    letter = write("letter.txt", text)
    assert list(sourcewise.draw_questions(letter, model=model)["train"]["answer"]) == [[fact]]


@pytest.mark.parametrize(
    "careless",
    [
        {"WordQuestion": "What is in the database?"},
        {"AskBack": lambda call: call.options[-1]},
        {"WordQuestion": ""},
    ],
)
def test_wordings_that_do_not_lead_back_are_dropped(cli, server, store, careless):
    server.script = faithful(**careless)
    assert cli("questions", store, "--out", "drawn.csv", *server.flags).refused(1, "--teacher")
    assert not Path("drawn.csv").exists()
    assert len(server.calls) < 100


def test_a_wording_keeps_its_values_unless_the_glossary_has_words_for_them(server, model, store):
    def in_other_words(call):
        return "Tell me: " + re.sub(r"\b(A|France)\b", "special", field_of(call, "Draft"))

    def lenient(call):
        readings = re.findall(
            r"^\W*([A-Z])[.)] (.*)", re.sub(r" (A|France)\b", " special", call.question), re.MULTILINE
        )
        return next((at for at, text in readings if field_of(call, "Question").endswith(text)), readings[-1][0])

    server.script = faithful(WordQuestion=in_other_words, AskBack=lenient)
    drawn = sourcewise.draw_questions(store, glossary="special: status = 'A'", model=model, hold_out=False)
    queries = " ".join(drawn["train"]["sql"])
    assert ("status = 'A'" in queries, "'France'" in queries) == (True, False)
    assert all("special: status" in call.system for call in server.calls)


def test_a_documents_answers_are_its_own_words_and_are_asked_back(server, model, write):
    asked = {
        "4,200": "How many ships did the harbour handle?",
        "Leith": "Which harbour?",
        "Liebherr": "Is it Liebherr?",
    }
    for said, kept in (("It handled 4,200.", [["4,200"]]), ("none", None)):
        server.script = by_stage(AskOfPassage=lambda call: asked[field_of(call, "Answer")], AnswerBack=said)
        report = write("report.txt", REPORT.replace("at Leith ", ""))
        if kept:
            assert list(sourcewise.draw_questions(report, model=model)["train"]["answer"]) == kept
        else:
            with pytest.raises(sourcewise.RunError, match="led back"):
                sourcewise.draw_questions(report, model=model)


def test_a_score_on_drawn_questions_says_so_alone_or_joined(cli, server, films, questions):
    cli("questions", films, "--count", 10, "--out", "drawn.csv", *server.flags)
    for name in "ab":
        assert (
            "on 2 model-written questions" in cli("eval", "drawn.csv", "--name", name, "--no-track", *server.flags).out
        )
    assert "of 2 model-written questions" in cli("compare", "a", "b").out
    joined = cli("eval", questions, "drawn.csv", "--no-track", "--json", *server.flags).json
    assert (joined["n"], "hits@1/model-written" in joined["metrics"]) == (10, True)
    assert any("2 of the 10 questions are model-written" in note for note in joined["notes"])
    assert (
        cli("compile", questions, "drawn.csv", "--out", "p.json", "--no-track", "--json", *server.flags).json["n"] == 12
    )


def test_table_files_are_named_together_from_where_the_file_lies(cli, server, write):
    write("data/customers.csv", "id,name\n1,Ada\n2,Ben\n3,Cy\n")
    write("data/orders.csv", "id,customer_id,amount\n1,1,5\n2,1,7\n3,2,9\n")
    Path("sets").mkdir()
    cli("questions", "data", "--count", 10, "--out", "sets/drawn.csv", *server.flags)
    assert {row["source"] for row in rows_of("sets/drawn.csv")} == {"../data/customers.csv|../data/orders.csv"}
    assert cli("compile", "sets/drawn.csv", "--out", "p.json", "--no-track", "--json", *server.flags).json["learned"]


def test_a_dry_run_sends_and_writes_nothing(cli, server, store):
    for command in (["questions", store, "--out", "q.csv"], ["compile", "--source", store, "--out", "p.json"]):
        usage = json.loads(cli(*command, "--count", 9, "--dry-run", "--json", *server.flags).out)["usage"]
        assert usage["calls"] == 18
    assert (server.calls, list(Path().glob("[pq].*"))) == ([], [])


def test_bad_requests_are_refused_before_any_call(cli, server, films, questions, write):
    sheet = write("sheet.csv", "name,age\nAda,3\nBen,4\n")
    for command, phrase in (
        (["questions", films, "--out", "q.xlsx"], ".csv"),
        (["questions", sheet, "--out", sheet], "reads it"),
        (["questions", films, "--out", questions], "would be lost"),
        (["questions", films, "--out", "q.csv", "--count", 0], "--count"),
        (["questions", write("a.txt", "it rains."), "--out", "q.csv"], "too few facts"),
        (["compile", "--source", films, "--out", films], "reads it"),
        (["compile", "--out", "p.json"], "--source"),
        (["compile", questions, "--count", 5, "--out", "p.json"], "--limit"),
        (["eval", "--source", films], "DATA"),
    ):
        assert cli(*command, *server.flags).refused(2, phrase)
    assert server.calls == []


def test_a_small_model_rewords_few_questions_and_the_others_vary(server, films):
    def knowing_its_verb(call):
        fact = re.search(r"([A-Z])[.)] .*\| directed_by \|", call.question)
        return fact[1] if fact and "tied to" in call.question else asking_back(call)

    model = sourcewise.connect("tiny-2b", base_url=server.url)
    server.script = faithful(AskBack=knowing_its_verb)
    asked = sourcewise.draw_questions(films, count=80, model=model, hold_out=False)["train"]["question"]
    assert 0 < sum(each.startswith("Tell me") for each in asked) < len(asked) / 3
    assert all(any(form in each for each in asked) for form in ("films tied to", "with the same", "that share"))


def test_a_small_model_leaves_most_queries_in_their_exact_wording(server, store):
    model = sourcewise.connect("tiny-2b", base_url=server.url)
    drawn = sourcewise.draw_questions(store, model=model, hold_out=False)
    asked = drawn["train"]["question"]
    assert 0 < sum(each.startswith("Tell me") for each in asked) == len(server.calls) / 2 < len(asked) / 3
    assert "--teacher" in drawn.notes[1]


def test_negations_and_look_ups_across_a_key_have_their_answers(model, database):
    source = database(
        """
        CREATE TABLE owners (id INTEGER PRIMARY KEY, name TEXT, age INT);
        CREATE TABLE boats (id INTEGER PRIMARY KEY, owner_id INT REFERENCES owners, name TEXT, rig TEXT);
        INSERT INTO owners VALUES (1, 'Ada', 30), (2, 'Ben', 41), (3, 'Cy', 41);
        INSERT INTO boats VALUES (1, 1, 'Tern', 'sloop'), (2, 1, 'Gull', 'ketch'), (3, 2, 'Wren', 'ketch');
        """,
        "boats.db",
    )
    rows = sourcewise.draw_questions(source, model=model, hold_out=False)["train"]
    answers = {row["question"].removeprefix("Tell me: "): set(row["answer"]) for row in rows}
    known = {
        "What is the name of each owner that does not have any boat whose rig is sloop?": {"Ben", "Cy"},
        "What is the name of each owner that has both a boat whose rig is sloop and one whose rig is ketch?": {"Ada"},
        "What is the age of the owner of the boat whose name is Wren?": {"41"},
        "How many owner entries do not have any boat?": {"1"},
    }
    assert {text: answers.get(text) for text in known} == known
    assert not [each for each in rows["sql"] if "ORDER BY age" in each and "LIMIT" not in each]  # two are 41


def test_no_query_is_drawn_that_loses_a_row_to_a_null_or_repeats_a_few_values_at_length(model, database):
    source = database(
        """
        CREATE TABLE owners (id INTEGER PRIMARY KEY, code TEXT UNIQUE, name TEXT, town TEXT);
        CREATE TABLE boats (owner TEXT REFERENCES owners (code), name TEXT, metres INT);
        CREATE TABLE fees (owner_id INT REFERENCES owners (id), euros INT);
        INSERT INTO owners VALUES (1, 'a', 'Ada', 'Oslo'), (2, 'b', 'Ben', 'Oslo'), (3, 'c', 'Cy', 'Rome'),
          (4, NULL, 'Di', NULL);
        INSERT INTO boats VALUES ('a', 'Tern', 5), ('b', 'Wren', 7), (NULL, 'Gull', 99);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50)
        INSERT INTO fees SELECT 1, 9 FROM n;
        """,
        "boats.db",
    )
    asked = " ".join(sourcewise.draw_questions(source, model=model, hold_out=False)["train"]["question"])
    unsafe = ("owner of the boat with the highest", "For each boat", "town is not", "have any boat", "For each fee")
    assert [part for part in (*unsafe, "have any fee") if part in asked] == ["have any fee"]


def test_no_query_is_drawn_whose_result_depends_on_how_a_sheet_is_read(model, write):
    sheet = write("visits.csv", "name,day,guests\nAda,01/02/2024,3\nBen,03/01/2024,5\nCy,02/04/2024,9\n")
    queries = " ".join(sourcewise.draw_questions(sheet, model=model, hold_out=False)["train"]["sql"])
    assert ("guests" in queries, "day" in queries) == (True, False)


def test_the_profile_and_not_the_models_name_decides_how_many_drafts_are_reworded(model, store):
    def reworded(profile):
        drawn = sourcewise.draw_questions(store, count=20, model=model, hold_out=False, profile=profile)
        return [question for question in drawn["train"]["question"] if question.startswith("Tell me: ")]

    assert len(reworded("capable")) == 20
    assert len(reworded("small")) < 10


def test_a_value_that_looks_like_a_slot_stays_text_in_a_drawn_query(model, write):
    table = write("parts.csv", "name,weight\n{table},3\n{where},5\n{amount},8\n")
    drawn = sourcewise.draw_questions(table, model=model, hold_out=False)["train"]
    answers = {row["sql"].partition(" WHERE ")[2]: row["answer"] for row in drawn}
    assert answers["name = '{table}'"] == ["3"]
    assert answers["name = '{where}'"] == ["5"]
