import json
from collections import Counter

import datasets
import pytest

import sourcewise


def test_a_question_file_is_a_dataset_dict_of_plain_text(write, films):
    rows = [{"Question": "When?", "Answer": "2020-01-01"}, {"id": 7, "question": "How many?", "answer": [5, "NA"]}]
    data = sourcewise.load_dataset(write("q.jsonl", "\n".join(map(json.dumps, rows))), source=films)
    assert isinstance(data, datasets.DatasetDict)
    assert [(row["id"], row["answer"]) for row in data["test"]] == [("0", ["2020-01-01"]), ("7", ["5", "NA"])]


@pytest.mark.parametrize(
    "content",
    [
        "question,answer\nWho?,Zoë|Al\n",
        'question,answer\r\nWho?,"[""Zoë"", ""Al""]"\r\n',
        "My questions\n\nQUESTION;Answer;Notes\nWho?;Zoë | Al;checked\n;;\n".encode("cp1252"),
        "answer\tquestion\nZoë|Al\tWho?\n".encode("utf-16"),
    ],
)
def test_messy_question_files_read_like_clean_ones(write, films, content):
    (row,) = sourcewise.load_dataset(write("q.csv", content), source=films)["test"]
    assert (row["question"], row["answer"]) == ("Who?", ["Zoë", "Al"])


def test_no_break_spaces_in_a_pasted_question_are_spaces(write, films):
    (row,) = sourcewise.load_dataset(write("q.csv", "question,answer\nWho\xa0won?,Al\n"), source=films)["test"]
    assert row["question"] == "Who won?"


@pytest.mark.parametrize(
    ("name", "content", "phrases"),
    [
        ("q.csv", "question,answer\n", ["no questions"]),
        ("q.csv", "ask,reply\nWho?,Al\n", ["`question` and `answer`"]),
        ("q.csv", "question,answer\nWho?,\n,Al\n", ["line 2: the answer", "line 3: the question"]),
        ("q.csv", "question,answer\nWho, then?,Al\n", ["line 2 has 3 fields"]),
        ("q.csv", "question,answer,source\nWho?,Al,gone.txt\n", ["line 2", "gone.txt"]),
        ("q.csv", "id,question,answer\n1,Who?,Al\n1,When?,1995\n", ["line 3", "already used"]),
        ("q.jsonl", '{"question": "Who?", "answer": "Al"}\n{"question": \n', ["line 2 is not valid JSON"]),
    ],
)
def test_bad_rows_are_refused_by_line_before_any_call(cli, server, write, films, name, content, phrases):
    assert cli("eval", write(name, content), "--source", films, *server.flags).refused(2, *phrases)
    assert server.calls == []


def test_a_set_with_training_questions_is_not_divided_again(questions):
    plain = sourcewise.load_dataset(questions)
    again = sourcewise.load_dataset(questions, resplit=True)
    assert (again["test"]["question"], "not divided again" in str(again.notes)) == (plain["test"]["question"], True)


def test_a_set_with_one_split_compiles_only_when_it_is_divided(cli, server, write, questions):
    unsplit = write("all.csv", "".join(line.partition(",")[2] for line in questions.read_text().splitlines(True)))
    flags = [*server.flags, "--no-track", "--json"]
    assert cli("compile", unsplit, "--out", "p.json", *flags).refused(2, "--resplit")
    assert cli("compile", unsplit, "--out", "p.json", "--resplit", *flags).json["n"] == 8
    assert cli("eval", unsplit, "--program", "p.json", *flags).json["n"] == 4
    assert cli("eval", unsplit, "--program", "p.json", "--resplit", *flags).json["n"] == 4


def test_dividing_keeps_each_source_on_one_side(write, films):
    rows = [f"Question {n}?,Al,{write(f'g{n % 5}.txt', films.read_text()).name}\n" for n in range(30)]
    data = sourcewise.load_dataset(write("q.csv", "question,answer,source\n" + "".join(rows)), resplit=True)
    train, test = ({row["source"][0] for row in data[split]} for split in ("train", "test"))
    assert (len(train), len(test), train & test) == (3, 2, set())


def test_a_question_in_both_train_and_test_is_flagged(write, questions):
    data = sourcewise.load_dataset(write("q.csv", questions.read_text() + "test,who directed heat,Mann,films.txt\n"))
    assert "overlap in 1 of 9" in data.notes[-1]


def test_metaqa_is_sampled_evenly_with_no_entity_given(shared):
    data = sourcewise.load_dataset(f"metaqa:{shared / 'metaqa'}")
    assert (len(data["test"]), len(data["train"]) + len(data["val"])) == (8372, 8427)
    sample = data.examples(limit=150)
    smaller = data.examples(limit=60)
    assert Counter(example.group for example in sample) == {"1-hop": 50, "2-hop": 50, "3-hop": 50}
    assert {example.id for example in smaller} < {example.id for example in sample}
    assert not any("[" in example.question for example in sample)


def test_an_unknown_benchmark_or_split_is_refused(cli, server, questions):
    assert cli("eval", "trivia:.").refused(2, "metaqa")
    assert cli("eval", "metaqa:.").refused(2, "kb.txt")
    assert cli("eval", questions, "--split", "exam", *server.flags).refused(2, "train, test")


@pytest.mark.parametrize(
    ("gold", "sql", "score"),
    [
        ("33.33", "SELECT 100.0 / 3", 1),
        ("12.13", "SELECT 12.125", 1),
        ("33", "SELECT 100.0 / 3", 0),
        ("33.34", "SELECT 100.0 / 3", 0),
        ("Ada, Ben, Cy", "SELECT name FROM customers", 1),
        ("Ada, Ben", "SELECT name FROM customers", 0),
        ("1,200", "SELECT 1, 200", 0),
        ("TRUE", "SELECT 'yes'", 1),
    ],
)
def test_answers_are_matched_as_people_write_them(shop, model, server, gold, sql, score):
    server.script = lambda _: sql
    data = sourcewise.load_dataset([{"question": "What is it?", "answer": gold}], source=shop)
    assert sourcewise.evaluate("direct", data, model=model, track=False).score == score


def test_wrong_answers_are_shown_beside_the_gold_ones(cli, write, shop, server):
    server.script = lambda _: "SELECT 'Peru'"
    sheet = write("q.csv", "question,answer\nWhere is Ada?,France\n")
    assert "Where is Ada?  Peru    France" in cli("eval", sheet, "--source", shop, "--no-track", *server.flags).out


def test_unknown_columns_are_listed(cli, write, shop):
    sheet = write("q.csv", "My sheet\nAsked,Expected\nWho?,Ada\n")
    assert cli("eval", sheet, "--source", shop).refused(2, "It seems to have: Asked, Expected", "--column answer=")


def test_a_source_column_that_names_no_files_can_be_ignored(cli, write, shop, server):
    server.script = lambda _: "SELECT 'Ada'"
    command = ["eval", write("q.csv", "question,answer,source\nWho?,Ada,ERP\n"), "--source", shop, *server.flags]
    assert cli(*command).refused(2, "--column source= to ignore it")
    assert cli(*command, "--column", "source=", "--no-track", "--json").json["score"] == 1


def test_execution_needs_a_query_on_every_row(cli, write, shop, server):
    sheet = write("q.csv", "question,answer,sql\nWho?,Ada,\nHow many?,,SELECT 3\n")
    assert cli("eval", sheet, "--source", shop, "--metric", "execution", *server.flags).refused(2, "have no `sql`")
    assert not server.calls


def test_a_list_of_questions_is_asked_of_an_open_source(shop, model, server):
    server.script = lambda _: "SELECT count(*) FROM customers"
    outcomes = sourcewise.ask_all(sourcewise.open_source(shop), ["How many?", " "], model=model)
    assert [(each.answer, each.error) for each in outcomes] == [(["3"], None), ([], "The question is empty.")]
    with pytest.raises(sourcewise.InputError, match="not an object of type int"):
        sourcewise.ask(3, "How many?", model=model)


def test_compile_names_what_it_could_not_learn_and_compare_warns_of_a_leak(cli, write, shop, server):
    server.script = lambda _: "SELECT 3"
    rows = "question,answer\nHow many customers are there?,3\nWho is the wisest?,Zed\n"
    flags = ["--source", shop, "--no-track", *server.flags]
    assert "such as 'Who is the wisest?'" in cli("compile", write("train.csv", rows), "--out", "p.json", *flags).out
    for name, program in (("before", "auto"), ("after", "p.json")):
        cli("eval", write("test.csv", rows), "--program", program, "--name", name, *flags)
    assert "was compiled on 2 of these 2 questions" in cli("compare", "before", "after").out
