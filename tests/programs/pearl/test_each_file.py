"""Questions on all of a collection: the same fields from each file, and then a query."""

import csv
import re

import pytest
from scripted import Reply, by_stage, field_of, first_option, in_turn
from scripted import small_model as small_model

import sourcewise

FILLER = "Each party shall keep the other's affairs in confidence, and act in good faith. "
FEE = "fee:number=the monthly fee"
TERMS = [
    "supplier:text=who supplies",
    FEE,
    "start:date=when it starts",
    "notice:number=days of notice",
    "renews:boolean=whether it renews",
]
PATTERNS = {
    "supplier": r"supplier is (\w+ Ltd)",
    "fee": r"fee is \$(\d+)",
    "start": r"starts on ([\d-]+)",
    "notice": r"notice is (\d+) days",
    "renews": r"renews: (yes|no)",
}
ON_THE_SUBJECT = ("NameRecord", "NameRole", "ClassifyRecord")
TOTAL = "SELECT sum(fee) FROM documents"


@pytest.fixture
def contracts(write):
    """Contract n has a fee of 100 n, and renews if n is even."""

    def folder_of(count, filler=0):
        for n in range(1, count + 1):
            text = (
                f"The supplier is Firm{n} Ltd. The monthly fee is ${100 * n}. It starts on 2024-03-{n:02}. "
                f"The notice is {30 + n} days. It renews: {'no' if n % 2 else 'yes'}."
            )
            path = write(f"contracts/c{n:02}.md", f"{text}\n\n{FILLER * filler}")
        return path.parent

    return folder_of


def read_fields(call):
    """Replies as a faultless model would: with each field that is asked for, or with the bare value of the only one."""
    if call.stage == "NameOtherSide":
        return "none"
    found = {}
    for name, pattern in PATTERNS.items():
        if re.search(rf"^(Field: |Tell me the )?{name}:", call.question, re.MULTILINE | re.IGNORECASE):
            match = re.search(pattern, call.system)
            found[name] = match[1] if match else "none"
    if call.grammar:
        return next(iter(found.values()))
    return Reply("\n".join(f"{name}: {value}\n{name} passage: #1" for name, value in found.items()))


def script(sql=TOTAL, fields=(FEE,), **replies):
    quoted = ", ".join(f'"{field}"' for field in fields)
    plan = f'1. documents = EACH({quoted})\n2. it = QUERY(documents, "Well?")'
    usual = {
        "ChooseFileAim": "total",
        "SketchQuery": Reply("SELECT count(*) FROM contracts"),
        "NameFields": "\n".join(fields),
        "WritePlan": plan,
        "WritePlanAcrossSources": plan,
        "WriteSql": {"sql": sql},
        "AnswerFromFindings": "So it is.",
    }
    by_its_stage = by_stage(**usual | replies)
    extract = replies.get("ExtractFields", read_fields)
    return lambda call: extract(call) if is_extracting(call) else by_its_stage(call)


def is_extracting(call):
    return call.stage in ("TellOfField", "NameOtherSide") or "Give the value of each field" in call.system


@pytest.mark.parametrize("program", ["auto", "pearl", "mixed"])
def test_every_file_is_read_past_the_window_and_a_dry_run_knows_it(cli, server, contracts, program):
    server.script = script()
    command = ["ask", contracts(11, filler=70), "-q", "What do we pay in all?", "--program", program, "--json"]
    estimate = cli(*command, "--dry-run", *server.flags)
    answer = cli(*command, *server.flags).json
    assert (answer["values"], answer["caveat"], answer["warnings"]) == ([6600], "Read 11 files.", [])
    assert sum(map(is_extracting, server.calls)) == 11
    assert abs(estimate.json["usage"]["calls"] - len(server.calls)) <= 1
    assert estimate.json["on_a_part"]["calls"] != estimate.json["usage"]["calls"]
    assert answer["evidence"][0]["sql"] == TOTAL


def test_a_dry_run_gives_the_cost_of_a_search_too(cli, server, contracts):
    server.script = script(ChooseFileAim="fact", ChooseScope="A", AnswerFromText="$300")
    command = ["ask", contracts(11, filler=70), "-q", "What does Firm3 charge?", *server.flags]
    shown = cli(*command, "--dry-run").out
    cli(*command)
    assert f"If it is about one part: {len(server.calls)} model calls" in shown


def test_a_dry_run_gives_one_cost_where_code_or_a_compiled_plan_settles_the_way(server, model, contracts, write):
    assert sourcewise.estimate(sourcewise.ask, contracts(2), "In all?", model=model).on_a_part is None

    folder = contracts(5)
    plan = f'1. a = EACH(""{FEE}"")\n2. b = QUERY(a, ""In all?"")'
    data = write("train.csv", f'question,answer,plan,source\nIn all?,1500,"{plan}",{folder}\n')
    compiled = sourcewise.compile("mixed", data, optimizer="labels", model=model, track=False)
    known = sourcewise.estimate(sourcewise.ask, folder, "In all?", program=compiled, model=model)
    other = sourcewise.estimate(sourcewise.ask, folder, "Who is dearest?", program=compiled, model=model)
    assert (known.on_a_part, known.calls) == (None, other.calls)
    assert other.on_a_part.calls < other.calls


@pytest.mark.parametrize("program", ["auto", "pearl"])
def test_a_small_model_only_names_fields_and_writes_one_query(server, small_model, contracts, program):
    sql = "SELECT supplier FROM documents ORDER BY fee DESC LIMIT 1"
    server.script = script(sql, [TERMS[0], FEE, FEE], ChooseFileAim="rank")
    question = "Who charges most?"
    answer = sourcewise.ask(contracts(5), question, program=program, model=small_model)
    assert (answer.values, answer.warnings) == (["Firm5 Ltd"], [])
    others = [call for call in server.calls if not is_extracting(call)]
    assert [call.stage for call in others] == [
        "ChooseFileAim",
        *ON_THE_SUBJECT,
        "SketchQuery",
        "NameFields",
        "WriteSql",
    ]
    assert others[-1].question.endswith(question)
    assert not any("SELECT file" in sql for _, sql in others[-1].demos)
    assert answer.evidence[1].source.endswith("c05.md")


@pytest.mark.parametrize("ending", ["", "\n", "\n\n"])
def test_a_new_line_after_a_field_demands_no_other(server, small_model, contracts, ending):
    server.script = script("SELECT sum(fee) FROM documents", NameFields=Reply(FEE + ending))
    assert sourcewise.ask(contracts(4), "In all?", model=small_model).values == [1000]
    assert next(call for call in server.calls if call.stage == "NameFields").allows(FEE + ending)


def test_the_grammar_of_a_plan_across_sources_allows_each(server, small_model, contracts):
    plan = f'1. step1 = EACH("{TERMS[0]}", "{FEE}")\n2. step2 = QUERY(step1, "What is the total fee?")'
    server.script = script("SELECT sum(fee) FROM step1", WritePlanAcrossSources=plan)
    assert sourcewise.ask(contracts(2), "In all?", program="mixed", model=small_model).values == [300]


def test_five_terms_of_eight_contracts_are_a_typed_table_with_a_passage_for_each_cell(cli, server, contracts, tmp_path):
    server.script = script("SELECT * FROM documents", TERMS, ChooseFileAim="each")
    flags = ["--out", "terms.csv", "--chart", "terms.png", "--json", *server.flags]
    answer = cli("ask", contracts(8), "-q", "Five terms of each?", *flags).json
    assert answer["columns"] == ["file", "supplier", "fee", "start", "notice", "renews"]
    assert answer["values"][1][1:] == ["Firm2 Ltd", 200, "2024-03-02", 32, True]
    assert answer["values"][0][-1] is False
    assert (len(answer["cells"]), answer["warnings"]) == (40, [])
    assert all(cell["passage"]["source"] == cell["file"] for cell in answer["cells"])
    saved = list(csv.DictReader((tmp_path / "terms.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert (len(saved), saved[2]["fee"], saved[2]["fee passage"]) == (8, "300", "The monthly fee is $300.")
    assert all(row[f"{name} passage"] for row in saved for name in PATTERNS)
    assert (tmp_path / "terms.png").exists()


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("SELECT sum(renews) AS renews FROM documents", "1"),
        ("SELECT renews AS it FROM documents WHERE fee = 200", "yes"),
        ("SELECT count(*) FROM documents WHERE renews = false", "2"),
    ],
)
def test_only_a_stored_truth_value_is_given_as_one(server, model, contracts, sql, shown):
    server.script = script(sql, [FEE, TERMS[-1]])
    assert sourcewise.ask(contracts(3), "Well?", program="pearl", model=model).answer == shown


@pytest.mark.parametrize(
    ("sql", "lines"),
    [
        ("SELECT fee FROM documents WHERE fee > 300", ["fee,fee passage", "400,The monthly fee is $400."]),
        ("SELECT sum(fee) AS fee FROM documents", ["fee", "1000"]),
    ],
)
def test_a_saved_row_is_cited_only_if_it_is_one_files(server, model, contracts, tmp_path, sql, lines):
    server.script = script(sql)
    sourcewise.ask(contracts(4), "Well?", model=model, out="fees.csv")
    assert (tmp_path / "fees.csv").read_text(encoding="utf-8-sig").splitlines() == lines


def test_the_answer_says_how_many_files_have_no_value(server, model, contracts, write):
    write("contracts/letter.md", "Thank you for your letter.")
    server.script = script()
    answer = sourcewise.ask(contracts(3), "In all?", model=model)
    assert (answer.values, answer.caveat) == ([600], "Read 4 files. fee is empty for 1 of them.")


def spoiling(field, reply):
    """The second contract gets this reply for a field."""

    def extract(call):
        found = read_fields(call)
        if "Firm2" not in call.system:
            return found
        return Reply(re.sub(rf"(?m)^{field}: .*", f"{field}: {reply}", found.text))

    return extract


def failing(call):
    return Reply(status=400) if "Firm2" in call.system else read_fields(call)


UNREAD_FEE = spoiling("fee", "200 or 300")


@pytest.mark.parametrize("program", ["auto", "pearl", "mixed"])
@pytest.mark.parametrize("extract", [failing, UNREAD_FEE])
def test_a_total_that_lacks_a_files_value_is_not_known(server, model, contracts, program, extract):
    server.script = script(ExtractFields=extract)
    answer = sourcewise.ask(contracts(4), "In all?", program=program, model=model)
    assert (answer.status, answer.values, answer.warnings) == ("ambiguous", [], [])
    assert re.fullmatch(r"Not known.*\nc02\.md: .*\nFrom the rest: 800", answer.answer)


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("SELECT sum(notice) FROM documents", [130]),
        ("SELECT count(*) FROM documents", [4]),
        ("SELECT sum(fee) FROM documents WHERE NOT renews", [400]),
        ("SELECT count(*) FROM documents d WHERE d.fee > 150 AND (notice > 32)", [2]),
        ("SELECT fee FROM documents ORDER BY start DESC LIMIT 1", [400]),
        ("SELECT * FROM (SELECT max(notice) FROM documents)", [34]),
        ("SELECT count(*) FROM documents WHERE fee > 150", None),
        ("SELECT count(*) FROM documents WHERE fee IS NULL", None),
        ("SELECT count(*) FROM documents WHERE fee > 150 OR notice > 32", None),
        ("SELECT supplier FROM documents WHERE fee > 9000", None),
        ("SELECT supplier FROM documents ORDER BY fee", None),
        ("SELECT supplier, fee AS f FROM documents ORDER BY f DESC LIMIT 2", None),
        ("SELECT supplier, fee FROM documents ORDER BY 2 DESC LIMIT 2", None),
        ("SELECT * FROM documents ORDER BY 3 DESC LIMIT 2", None),
        ("SELECT supplier, fee AS f FROM documents WHERE f > 150", None),
        ("SELECT fee, count(*) FROM documents GROUP BY 1", None),
        ("SELECT fee FROM documents", None),
        ("SELECT supplier, fee FROM documents WHERE notice = 32", None),
        ("SELECT supplier FROM documents WHERE NOT renews AND fee > (SELECT avg(fee) FROM documents)", None),
        ("WITH t(a, b, c, d, e, f) AS (SELECT * FROM documents) SELECT sum(c) FROM t", None),
    ],
)
def test_an_unread_cell_stops_only_a_result_that_it_could_change(server, model, contracts, sql, values):
    server.script = script(sql, TERMS, ExtractFields=UNREAD_FEE)
    answer = sourcewise.ask(contracts(4), "Well?", program="pearl", model=model)
    if values is None:
        assert (answer.status, answer.values) == ("ambiguous", [])
    else:
        assert (answer.status, answer.values, answer.warnings) == ("answered", values, [])


@pytest.mark.parametrize("sql", ["SELECT supplier, fee FROM documents ORDER BY fee DESC", "SELECT * FROM documents"])
def test_a_table_shows_an_unread_cell_as_a_gap_and_warns_of_it(server, model, contracts, sql):
    server.script = script(sql, TERMS[:2], ExtractFields=UNREAD_FEE)
    answer = sourcewise.ask(contracts(4), "Each?", model=model)
    assert ["Firm2 Ltd", None] in [row[-2:] for row in answer.values]
    assert [warning.partition(" The")[0] for warning in answer.warnings] == ["c02.md: fee:"]


@pytest.mark.parametrize(
    ("last_step", "values"),
    [
        ('QUERY(fees, paid, "SELECT sum(fee) FROM fees")', []),
        ('QUERY(fees, paid, "SELECT sum(fee) FROM fees WHERE notice > 32")', [700]),
        ('QUERY(fees, paid, "SELECT sum(fee) FROM fees JOIN paid ON firm = supplier")', [100]),
        ('QUERY(fees, paid, "SELECT sum(fee) FROM fees LEFT JOIN paid ON firm = supplier")', []),
        ('ASK(table, "Who was paid one of {fees}?")', []),
    ],
)
def test_a_gap_is_followed_through_later_steps(server, model, contracts, write, last_step, values):
    plan = f"""1. agreed = EACH("{TERMS[0]}", "{FEE}", "{TERMS[3]}")
2. fees = QUERY(agreed, "SELECT supplier, notice, fee FROM agreed ORDER BY fee DESC")
3. paid = ASK(table, "SELECT * FROM bills")
4. last = {last_step}"""
    server.script = script(
        WritePlanAcrossSources=plan, ExtractFields=UNREAD_FEE, WriteSql=lambda call: field_of(call, "Question")
    )
    bills = write("bills.csv", "firm,due\nFirm1 Ltd,1\n")
    answer = sourcewise.ask([contracts(4), bills], "Well?", settings={"method": "sql"}, model=model)
    assert (answer.values, answer.warnings) == (values, [])


def test_a_gap_is_kept_when_a_step_asks_the_documents_for_a_table(server, model, contracts, write):
    plan = '1. fees = ASK(document, "SELECT * FROM documents")\n2. all = QUERY(fees, "SELECT sum(fee) FROM fees")'
    server.script = script(
        WritePlanAcrossSources=plan, ExtractFields=UNREAD_FEE, WriteSql=lambda call: field_of(call, "Question")
    )
    answer = sourcewise.ask([contracts(7), write("bills.csv", "firm,due\nFirm1 Ltd,1\n")], "In all?", model=model)
    assert (answer.status, answer.answer.splitlines()[-1]) == ("ambiguous", "From the rest: 2600")


@pytest.mark.parametrize("reply", ["03/04/2024", "2024-03-04"])
@pytest.mark.parametrize(("before", "said"), [("2025-01-01", "4"), ("2024-04-01", "It may be 3 or 4.")])
def test_a_date_that_reads_two_ways_matters_only_if_the_results_differ(server, model, contracts, reply, before, said):
    second = contracts(4) / "c02.md"
    second.write_text(second.read_text().replace("2024-03-02", "03/04/2024"))
    sql = f"SELECT count(*) FROM documents WHERE start < '{before}'"
    server.script = script(sql, TERMS[2:3], ExtractFields=spoiling("start", reply))
    answer = sourcewise.ask(second.parent, "How many?", model=model)
    assert (answer.answer.splitlines()[-1], answer.warnings) == (said, [])


@pytest.mark.parametrize(("is_given", "values"), [(False, [1000]), (True, [])])
def test_a_made_up_value_is_no_gap_if_the_file_gives_none(server, small_model, contracts, write, is_given, values):
    write("contracts/letter.md", "Thank you for your letter.")
    server.script = script(ExtractFields=lambda call: read_fields(call).replace("none", "$5"), TellIfGiven=is_given)
    assert sourcewise.ask(contracts(4), "In all?", model=small_model).values == values


@pytest.mark.parametrize(("name", "values"), [("scan.pdf", []), ("backup.bin", [1000])])
def test_a_document_that_cannot_be_opened_leaves_a_total_unknown(server, model, contracts, name, values):
    (contracts(4) / name).write_bytes(b"%PDF-1.4\0\1\2" if name == "scan.pdf" else bytes(64))
    server.script = script()
    answer = sourcewise.ask(contracts(4), "In all?", model=model)
    assert (answer.values, name in answer.answer) == (values, not values)


@pytest.mark.parametrize(
    ("cities", "same", "counts"),
    [
        (["Leith", "Leith, Scotland", "Leith", "York"], {"Leith, Scotland"}, {"Leith": 3, "York": 1}),
        (["Zone 1", "Zone 1-2", "Zone 1", "Zone 1"], {"Zone 1"}, {"Zone 1": 3, "Zone 1-2": 1}),
        (["York", "New York", "York", "York"], set(), {"York": 3, "New York": 1}),
        (["Perth", "Perth, Scotland", "Perth, Australia", "Perth"], {"Perth"}, {"Perth": 2}),
    ],
)
def test_two_spellings_are_one_value_if_the_model_says_so(server, model, write, cities, same, counts):
    for number, city in enumerate(cities):
        path = write(f"offices/{number}.md", f"Office {number} is in {city}.")
    server.script = script(
        "SELECT city, count(*) FROM documents GROUP BY city",
        ["city:text=where it is"],
        ExtractFields=lambda call: {"city": re.search(r"is in (.*)\.", call.system)[1]},
        CompareValues=lambda call: (
            "same" if same & {field_of(call, "First"), field_of(call, "Second")} else "different"
        ),
    )
    answer = sourcewise.ask(path.parent, "How many in each city?", model=model)
    assert counts.items() <= dict(answer.values).items()
    assert ("Took 'Leith, Scotland' as 'Leith'." in answer.caveat) == ("Leith" in cities)


@pytest.mark.parametrize("named_one_by_one", [False, True])
@pytest.mark.parametrize("suffix", ["txt", "md"])
def test_a_form_that_opens_as_a_table_among_documents_is_ambiguous(server, model, write, named_one_by_one, suffix):
    files = [write(f"contracts/c{n}.{suffix}", f"The monthly fee is ${n}00.") for n in (1, 2)]
    files.append(write("contracts/order.txt", "Supplier\tFirm9 Ltd\nMonthly fee\t$900\nStart\t2024-03-09\n"))
    server.script = script("SELECT count(*) FROM documents")
    source = files if named_one_by_one else files[0].parent
    with pytest.raises(sourcewise.InputError, match=r"order\.txt .* --kind document"):
        sourcewise.ask(source, "How many?", model=model)
    assert not any(map(is_extracting, server.calls))
    documents = [sourcewise.open_source(file, kind="document") for file in files]
    assert sourcewise.ask(documents, "How many?", model=model, program="pearl").values == [3]


def test_a_text_table_in_another_folder_is_not_ambiguous(server, model, write):
    folder = write("data/contracts/c1.txt", "The monthly fee is $100.").parent.parent
    write("data/contracts/c2.txt", "The monthly fee is $200.")
    write("data/exports/ledger.txt", "firm\tpaid\nFirm1\t1\n")
    server.script = script()
    assert sourcewise.ask(folder, "In all?", model=model).values == [300]


def test_a_sheet_among_documents_is_named_and_left_out(server, model, contracts, write):
    write("contracts/order.csv", "firm,ordered\nFirm9 Ltd,900\n")
    server.script = script()
    answer = sourcewise.ask([contracts(2), write("paid.csv", "firm,paid\nFirm1,1\n")], "In all?", model=model)
    assert answer.caveat == "Read 2 files. Not among them, since they are not documents: order.csv."


def test_an_empty_cell_brings_the_doubts_about_pages_that_no_cell_cites(server, model, contracts):
    document = sourcewise.open_source(contracts(1) / "c01.md")
    doubted = document.model_copy(update={"warnings": ("Only part.",), "minor_warnings": ("Only part.",)})
    server.script = lambda call: {"fee": "100", "deposit": "none"}
    assert sourcewise.extract(doubted, [FEE], model=model).warnings == []
    assert sourcewise.extract(doubted, [FEE, "deposit:number"], model=model).warnings == ["c01.md: Only part."]


@pytest.mark.parametrize("program", ["pearl", "mixed"])
def test_a_plan_that_opens_some_pages_says_of_how_many_files(server, model, contracts, program):
    replies = by_stage(
        WritePlan='1. a = FIND_FACTS(CTX, "fees") : What are they?',
        WritePlanAcrossSources='1. a = ASK(document, "What are the fees?")',
    )
    server.script = lambda call: replies(call) if call.stage.startswith("WritePlan") else first_option(call)
    answer = sourcewise.ask(contracts(11, filler=70), "In all?", program=program, model=model)
    assert re.search(r"Read passages of \d of the 11 files", answer.caveat + answer.steps[-1])


def test_a_file_that_met_an_outage_gives_no_total_of_the_others(server, model, contracts):
    server.script = script(
        ExtractFields=lambda call: Reply(status=500) if "Firm2" in call.system else read_fields(call)
    )
    with pytest.raises(sourcewise.RunError, match=r"c02\.md was not read"):
        sourcewise.ask(contracts(4), "In all?", model=model)


@pytest.mark.parametrize(
    ("first", "error"), [("fee:money=the fee", "type of the field fee"), ("The fee.", "no field"), (TERMS[0], "no fee")]
)
def test_fields_that_do_not_serve_are_named_again(server, model, contracts, first, error):
    def write_sql(call):
        return TOTAL if "fee integer" in call.system else {"sql": "none", "caveat": "There is no fee."}

    server.script = script(NameFields=in_turn(first, f"Fields:\n- `{FEE}`"), WriteSql=write_sql)
    assert sourcewise.ask(contracts(4), "In all?", model=model).values == [1000]
    assert error in [call for call in server.calls if call.stage == "NameFields"][1].question


def test_a_question_on_one_file_is_searched_and_says_how_many_it_read(server, model, contracts):
    server.script = script(ChooseFileAim="fact", ChooseScope="A", AnswerFromText="$300")
    answer = sourcewise.ask(contracts(11, filler=70), "What does Firm3 charge?", model=model)
    assert not any(map(is_extracting, server.calls))
    assert re.fullmatch(r"Read passages of \d+ of the 11 files", answer.steps[-1])


@pytest.mark.parametrize(("said", "values"), [("$300", ["$300"]), ("| Fee | Firm |\n|:---|---|\n| 100 | 1 |", [300])])
def test_two_short_files_take_one_call_unless_it_gives_a_table(server, model, contracts, said, values):
    server.script = script(AnswerFromText=said)
    assert sourcewise.ask(contracts(2), "The fees?", model=model).values == values


def test_a_pearl_step_reads_the_text_with_a_querys_rows(server, model, contracts):
    plan = f"""1. documents = EACH(CTX, "{TERMS[0]}", "{FEE}") : Take the fees
2. top = QUERY(documents, "Which two charge most?") : Rank them
3. why = FIND_FACTS(CTX, top) : What notice do they need?"""
    sql = "SELECT supplier, fee FROM documents ORDER BY fee DESC LIMIT 2"
    server.script = script(sql, WritePlan=plan, ExecuteStep="Result: 33 days and 32 days\nCited: #2, #3")
    answer = sourcewise.ask(contracts(3), "What notice do the dearest need?", program="pearl", model=model)
    assert (answer.answer, answer.warnings) == ("33 days and 32 days", [])
    assert "X = (supplier, fee) Firm3 Ltd, 300; Firm2 Ltd, 200" in server.calls[-1].question
    assert any("notice is 33 days" in getattr(item, "text", "") for item in answer.evidence)


def test_a_plan_with_tables_does_not_fall_back_to_a_guess(server, model, contracts):
    server.script = script(WriteSql="SELECT nothing FROM nowhere", RepairSql="SELECT nothing FROM nowhere")
    with pytest.raises(sourcewise.RunError, match="no query that runs"):
        sourcewise.ask(contracts(2), "In all?", program="pearl", settings={"mend": False}, model=model)


def test_a_plans_own_action_called_query_reads_the_text(server, model, contracts):
    plan = '- QUERY(CTX, X) : Look X up.\n1. a = QUERY(CTX, "the supplier") : Who?'
    server.script = script(WritePlan=plan, ExecuteStep="Firm1 Ltd")
    assert sourcewise.ask(contracts(2), "Who?", program="pearl", model=model).answer == "Firm1 Ltd"


def test_documents_are_joined_to_a_sheet(server, model, contracts, write):
    paid = write("paid.csv", "firm,paid\nFIRM1 LTD,100\nFirm2 Ltd,250\n")
    plan = f"""1. agreed = EACH("{TERMS[0]}", "{FEE}")
2. bills = ASK(table, "What was each firm paid?")
3. over = QUERY(agreed, bills, "Who was paid the agreed fee?")"""

    def write_sql(call):
        if "agreed" in call.system:
            return "SELECT supplier FROM agreed JOIN bills ON firm = supplier WHERE paid = fee"
        return "SELECT * FROM paid"

    server.script = script(WritePlanAcrossSources=plan, ChooseMethod="query", WriteSql=write_sql)
    assert sourcewise.ask([contracts(2), paid], "Who is paid rightly?", model=model).values == ["Firm1 Ltd"]


def test_a_plan_column_teaches_the_stage_that_names_fields(server, model, contracts, write):
    plan = f'1. a = EACH(""{FEE}"")\n2. b = QUERY(a, ""In all?"")'
    data = write("train.csv", f'question,answer,plan,source\nIn all?,300,"{plan}",{contracts(2)}\n')
    sourcewise.compile("pearl", data, optimizer="labels", model=model, out="p.json", track=False)
    stages = sourcewise.load_program("p.json").stages()
    assert stages["document.each_file.name_fields"].demos == [{"question": "In all?", "needed_fields": FEE}]
    assert not stages["document.plan.write"].demos
