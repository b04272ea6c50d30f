"""A small model names a question's fields by sketching its query."""

import re

import pytest
from scripted import Reply, by_stage
from scripted import small_model as small_model
from unsure import SURE, always, giving

import sourcewise

FEE = "fee:number=the monthly fee"
ON_THE_FILES = ("NameRecord", "NameRole", "ClassifyRecord", "NameOtherSide", "TellOfField")
VALUES = {"supplier": r"Firm\d", "fee": r"\$\d+", "date": r"\d May 2024"}


@pytest.fixture
def folder(write):
    for n in range(1, 5):
        path = write(
            f"contracts/c{n}.md", f"By this contract, Firm{n} asks a fee of ${100 * n} a month, from {n} May 2024."
        )
    return path.parent


def script(sketch, typed, sql="SELECT sum(fee) FROM documents", kind="deal"):
    def tell(call):
        word = next((word for word in VALUES if word in call.question), None)
        if "rebate" in call.question and "Firm1" in call.system:
            return "$100"
        return re.search(VALUES[word], call.system)[0] if word else "none"

    return by_stage(
        ChooseFileAim="total",
        NameRecord="contract",
        NameRole="supplier",
        ClassifyRecord=kind,
        SketchQuery=Reply(sketch),
        TypeColumns=Reply(typed),
        NameFields=FEE,
        TellOfField=tell,
        WriteSql={"sql": sql},
    )


def stages(server):
    return [call.stage for call in server.calls if call.stage not in ON_THE_FILES]


@pytest.mark.parametrize("program", ["auto", "pearl"])
def test_the_sketch_names_the_fields_and_another_query_answers(server, small_model, folder, program):
    server.script = script(
        "SELECT supplier FROM contracts WHERE start_date > 'soon' ORDER BY fee DESC LIMIT 1",
        "supplier text, start_date date, fee number",
        "SELECT supplier FROM documents WHERE start_date < '2024-05-04' ORDER BY fee DESC LIMIT 1",
    )
    answer = sourcewise.ask(folder, "Who was dearest before 4 May?", program=program, model=small_model)
    assert (answer.values, answer.warnings) == (["Firm3"], [])
    assert stages(server) == ["ChooseFileAim", "SketchQuery", "TypeColumns", "WriteSql"]
    assert '"supplier:text=the supplier of the contract"' in answer.plan
    assert '"start_date:date=the start date of the contract"' in answer.plan


@pytest.mark.parametrize(
    ("sketch", "typed"),
    [
        ("SELECT file, sum(fee) AS total FROM contracts ORDER BY total", "fee number"),
        ("SELECT file_name AS contract, sum(fee) AS total, total / 3 AS mean FROM contracts", "fee number"),
        ("SELECT sum(fee) AS fee FROM contracts", "fee number"),
        ("SELECT fee FROM contracts WHERE Fee = (SELECT max(c.fee) FROM contracts AS c)", "fee number"),
    ],
)
def test_only_what_a_file_can_state_is_extracted_and_once(server, small_model, folder, sketch, typed):
    server.script = script(sketch, typed)
    answer = sourcewise.ask(folder, "In all?", model=small_model)
    assert answer.values == [1000]
    assert 'EACH("fee:number=the fee of the contract")' in answer.plan


@pytest.mark.parametrize(
    "sketch",
    ["SELECT count(*) FROM contracts", "SELECT fee FROM contracts WHERE (((", 'SELECT fee FROM t WHERE a = "b"'],
)
def test_a_sketch_of_no_use_gives_way_to_a_list_of_fields(server, small_model, folder, sketch):
    server.script = script(sketch, "fee number")
    assert sourcewise.ask(folder, "In all?", model=small_model).values == [1000]
    assert stages(server) == ["ChooseFileAim", "SketchQuery", "NameFields", "WriteSql"]


@pytest.mark.parametrize(
    ("question", "column", "kind", "field"),
    [
        ("What?", "contract_fee number", "deal", "fee:number=the fee of the contract"),
        ("What?", "company text", "deal", "supplier:text=the supplier of the contract"),
        ("Whose ends first?", "contract_id text", "deal", "supplier:text=the supplier of the contract"),
        ("List the ids of those whose fee is high.", "contract_id text", "deal", "id:text=the id of the contract"),
        ("What?", "район text", "deal", "район:text=the район of the contract"),
        ("Which ends first?", "contract_id text", "deal", "id:text=the id of the contract"),
        ("What?", "city text", "deal", "city:text=the city in which the supplier is based"),
        ("What?", "city text", "event", "city:text=the city of the contract"),
        ("What?", "company_town text", "event", "town:text=the town in which the supplier is based"),
        ("What?", "delivery_town text", "deal", "delivery_town:text=the delivery town of the contract"),
        ("What?", "deposit boolean", "deal", "deposit:boolean=whether the contract has deposit"),
        ("What?", "deposit_required boolean", "deal", "deposit_required:boolean=deposit required"),
    ],
)
def test_a_column_is_asked_for_in_the_collections_own_words(server, small_model, folder, question, column, kind, field):
    sketch = f"SELECT {column.split()[0]} FROM things"
    server.script = script(sketch, column, "SELECT count(*) FROM documents", kind)
    assert f'EACH("{field}")' in sourcewise.ask(folder, question, model=small_model).plan


@pytest.mark.parametrize("selected", ["file", "*"])
def test_a_question_on_who_gets_names_and_not_files(server, small_model, folder, selected):
    sql = "SELECT supplier FROM documents WHERE fee > 300"
    server.script = script(f"SELECT {selected} FROM contracts WHERE fee > 300", "fee number", sql)
    assert sourcewise.ask(folder, "Whose fee is over 300?", model=small_model).values == ["Firm4"]


@pytest.mark.parametrize(
    ("condition", "shown"),
    [
        ("renewed = 1 AND fee > 5", "In all? (Only rows where renewed = 1.)"),
        ("renewed = FALSE", "In all? (Only rows where renewed = 0.)"),
        ("renewed = 1 OR fee > 5", "In all?"),
        ("NOT renewed = 1", "In all?"),
        ("renewed = 1 AND fee > (SELECT avg(fee) FROM contracts)", "In all?"),
    ],
)
def test_the_query_is_told_of_a_yes_or_no_that_every_row_must_meet(server, small_model, folder, condition, shown):
    server.script = script(f"SELECT sum(fee) FROM contracts WHERE {condition}", "fee number, renewed boolean")
    sourcewise.ask(folder, "In all?", model=small_model)
    assert server.calls[-1].question.endswith(shown)


def test_two_columns_that_would_be_one_field_keep_their_own_words(server, small_model, folder):
    sketch = "SELECT company FROM contracts WHERE supplier = 'Firm2'"
    server.script = script(sketch, "company text, supplier text", "SELECT count(*) FROM documents")
    plan = sourcewise.ask(folder, "What?", model=small_model).plan
    assert 'EACH("company:text=the company of the contract", "supplier:text=the supplier of the contract")' in plan


def test_a_sketch_that_selects_nothing_still_names_its_fields(server, small_model, folder):
    server.script = script("SELECT DISTINCT FROM contracts WHERE fee > 1", "fee number")
    assert sourcewise.ask(folder, "Who?", model=small_model).values == [1000]


@pytest.mark.parametrize(("name", "is_listed"), [("Firm2", False), ("Firm9", False), ("month", True)])
def test_fields_are_listed_if_the_files_have_a_name_that_no_cell_has(server, small_model, folder, name, is_listed):
    sketch = f"SELECT sum(fee) FROM contracts WHERE supplier LIKE '%{name}%'"
    server.script = script(sketch, "fee number, supplier text")
    assert sourcewise.ask(folder, f"What is paid for {name}?", model=small_model).values == [1000]
    assert ("NameFields" in stages(server)) == is_listed


def test_what_the_files_are_about_is_one_of_their_words_and_no_question_sways_it(server, small_model, folder):
    server.script = script("SELECT sum(fee) FROM contracts", "fee number")
    sourcewise.ask(folder, "What do the leases cost?", model=small_model)
    naming = next(call for call in server.calls if call.stage == "NameRecord")
    assert naming.allows("contract")
    assert not naming.allows("leases")
    assert not any("leases" in text for text in naming.texts)


def test_fields_that_were_taught_are_not_sketched(server, small_model, folder, write):
    plan = f'1. a = EACH(""{FEE}"")'
    data = write("train.csv", f'question,answer,plan,source\nThe total?,1000,"{plan}",{folder}\n')
    server.script = script("SELECT sum(price) FROM contracts", "price number")
    compiled = sourcewise.compile("pearl", data, optimizer="labels", model=small_model, track=False)
    assert sourcewise.ask(folder, "In all?", program=compiled, model=small_model).values == [1000]
    assert "SketchQuery" not in stages(server)


def test_a_capable_model_sketches_nothing(server, model, folder):
    server.script = by_stage(ChooseFileAim="total", NameFields=FEE, WriteSql={"sql": "SELECT count(*) FROM documents"})
    assert sourcewise.ask(folder, "How many?", model=model).values == [4]
    assert "SketchQuery" not in stages(server)


@pytest.mark.parametrize(
    ("column", "may_be_a_number"), [("start_date", False), ("date", False), ("paid_to_date", True)]
)
def test_only_a_name_for_a_date_settles_its_type(server, small_model, folder, column, may_be_a_number):
    server.script = script(f"SELECT fee, {column} FROM contracts", f"fee number, {column} date")
    sourcewise.ask(folder, "In all?", model=small_model)
    typing = next(call for call in server.calls if call.stage == "TypeColumns")
    assert typing.allows(f"fee number, {column} number") == may_be_a_number


@pytest.mark.parametrize(("value", "may_be_text"), [("'yes'", False), ("FALSE", False), ("1", True), ("'Noel'", True)])
def test_a_column_that_is_compared_with_yes_or_no_is_no_text(server, small_model, folder, value, may_be_text):
    server.script = script(f"SELECT sum(fee) FROM contracts WHERE heating = {value}", "fee number, heating boolean")
    sourcewise.ask(folder, "In all?", model=small_model)
    typing = next(call for call in server.calls if call.stage == "TypeColumns")
    assert typing.allows("fee number, heating text") == may_be_text


@pytest.mark.parametrize(
    ("column", "sql", "is_doubtful"),
    [
        ("fee", "SELECT count(fee) FROM documents", False),
        ("fee", "SELECT * FROM documents", False),
        ("fee", "SELECT count(*) FROM documents", True),
        ("salary", "SELECT count(salary) FROM documents", True),
        ("rebate", "SELECT sum(rebate) FROM documents", True),
        ("rebate", "SELECT count(rebate) FROM documents", False),
        ("rebate", "SELECT count(*) FROM documents WHERE rebate IS NOT NULL", False),
        ("fee", "SELECT fee FROM documents WHERE fee > 900", True),
    ],
)
def test_no_result_or_a_field_that_is_unused_or_seldom_found_makes_the_answer_doubtful(
    server, small_model, folder, column, sql, is_doubtful
):
    giving(server, script(f"SELECT count({column}) FROM contracts", f"{column} number", sql), always(SURE))
    answer = sourcewise.ask(folder, "How many?", model=small_model)
    assert (answer.probability < 0.5) == is_doubtful
