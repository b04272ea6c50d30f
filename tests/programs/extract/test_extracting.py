import csv
import json
import re
from datetime import datetime
from pathlib import Path

import dspy
import openpyxl
import pytest
from scripted import Reply, by_stage
from scripted import small_model as small_model

import sourcewise

FIELDS = [
    "supplier=the company that supplies",
    "fee:number=the monthly fee",
    "start:date=the day on which the service starts",
    "notice_days:number=the notice period, in days",
    "renews:boolean=whether it renews by itself",
]
FLAGS = [part for field in FIELDS for part in ("--field", field)]
NAMES = ["Amber", "Birch", "Cedar", "Delta", "Ember", "Fjord", "Garnet", "Hazel"]


def contract(number):
    notice = f"Either side may end it on {10 * number} days' notice.\n\n" if number else ""
    return (
        f"{NAMES[number]} Ltd supplies the service.\n\nSetting up costs $99. The monthly fee is ${number + 1},200.\n\n"
        f"Signed on 2 January 2025. The service starts on March {number + 1}, 2025.\n\n{notice}"
        f"It {'renews' if number % 2 else 'never renews'} by itself."
    )


def right_row(number):
    values = [f"{NAMES[number]} Ltd", 1000 * number + 1200, f"2025-03-0{number + 1}", 10 * number or None]
    return [f"{NAMES[number].lower()}.txt", *values, bool(number % 2)]


def number_in(call):
    return next(number for number, name in enumerate(NAMES) if f"{name} Ltd supplies" in call.system.split("Give")[0])


def perfect(call):
    names = ["supplier", "fee", "start", "notice_days", "renews"]
    return dict(zip(names, right_row(number_in(call))[1:], strict=True)) | {"renews_passage": "#1, #2"}


def copying(call):
    """Replies as a small model does: with a sentence, and then with the value in that."""
    if call.stage == "ExtractFields":
        return re.search(r"Excerpt: It is (.*)\.", call.question)[1]
    if call.stage == "NameOtherSide":
        return "none"
    if call.stage == "ReadYesOrNo":
        return "no" if "never" in call.question else "yes"
    number = number_in(call)
    if "renews" in call.question:
        return f"It {'renews' if number % 2 else 'never renews'} by itself."
    value = {
        "supplier": f"{NAMES[number]} Ltd",
        "fee": f"${number + 1},200",
        "start": f"March {number + 1}, 2025",
        "notice days": f"{10 * number} days" if number else "none",
    }[re.search(r"Tell me the (.*?):", call.question)[1]]
    return f"It is {value}."


def sheet(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def contracts(write, server):
    server.script = perfect
    for number, name in enumerate(NAMES):
        write(f"contracts/{name.lower()}.txt", contract(number))
    return "contracts"


@pytest.fixture
def cell(write, server, model):
    """The cell that a reply gives for one field of one text."""

    def extract(text, field, reply, cited="", on=model, **options):
        name = re.split("[:=]", field)[0]
        extracted = reply if server.takes_grammars else {name: reply, f"{name}_passage": cited}
        server.script = lambda call: True if call.stage == "TellIfGiven" else extracted
        answer = sourcewise.extract(write("one.txt", text), [field], model=on, **options)
        (found,) = answer.cells
        assert answer.values == [["one.txt", found["value"]]]
        assert bool(answer.warnings) == (found["status"] in ("ambiguous", "unsupported", "withheld"))
        return found

    return extract


def test_five_terms_of_eight_contracts_are_a_typed_table_with_a_citation_for_each_cell(cli, server, contracts):
    result = cli("extract", contracts, *FLAGS, "--out", "terms.xlsx", "--chart", "terms.svg", *server.flags, "--json")
    assert result.json["values"] == [right_row(number) for number in range(8)]
    assert (result.json["warnings"], len(server.calls)) == ([], 8)
    header, *rows = openpyxl.load_workbook("terms.xlsx")["Result"].values
    assert header[:7] == ("file", "supplier", "fee", "start", "notice_days", "renews", "supplier passage")
    assert rows[1][:6] == ("birch.txt", "Birch Ltd", 2200, datetime(2025, 3, 2), 10, True)
    assert rows[1][6:] == (
        "Birch Ltd supplies the service.",
        "The monthly fee is $2,200.",
        "The service starts on March 2, 2025.",
        "Either side may end it on 10 days' notice.",
        "It renews by itself.",
        None,
    )
    assert (rows[0][4], rows[0][9]) == (None, None)
    assert "hazel.txt" in Path("terms.svg").read_text()


def test_a_small_model_copies_one_field_at_a_time_after_the_same_opening(server, small_model, contracts):
    server.script = copying
    answer = sourcewise.extract(contracts, FIELDS, model=small_model, out="terms.html")
    assert (answer.values, answer.warnings) == ([right_row(number) for number in range(8)], [])
    calls = [call for call in server.calls if call.system.startswith("Birch Ltd")]
    assert (len(calls), len({tuple(call.texts[:-1]) for call in calls})) == (5, 1)
    copies = [call for call in server.calls if call.stage == "ExtractFields"]
    assert len({tuple(call.texts[:-1]) for call in copies}) == len({"text", "number", "date"})
    assert not next(call for call in copies if "$2,200" in call.question).allows("The fee is $2,200")
    assert "The monthly fee is $2,200." in Path("terms.html").read_text()


@pytest.mark.parametrize(
    ("other_side", "request_", "reply"),
    [
        ("buyer", "Who is the buyer, and who is the seller of the goods (the firm)?", "Elm and Oak Ltd"),
        ("none", "Tell me the firm: the seller", "Oak Ltd sells them."),
    ],
)
def test_a_small_model_names_both_sides_of_a_deal_before_one_is_copied(
    server, small_model, write, other_side, request_, reply
):
    server.script = by_stage(NameOtherSide=other_side, TellOfField=reply, ExtractFields="Oak Ltd")
    path = write("sale.md", "Elm Ltd buys the timber from Oak Ltd.")
    answer = sourcewise.extract(path, ["firm=the seller of the goods"], model=small_model)
    assert answer.values == [["sale.md", "Oak Ltd"]]
    assert request_ in next(call.question for call in server.calls if call.stage == "TellOfField")


@pytest.mark.parametrize(
    ("text", "field", "reply", "value"),
    [
        ("The fee is $1.2 million.", "fee:number", "$1.2 million", 1_200_000),
        ("Die Miete ist 1.200 €, plus 80,50 €.", "fee:number", "1.200 €", 1200),
        ("Le loyer est de 1 200,50 €.", "fee:number", "1 200,50 €", 1200.5),
        ("It is $9,000 over three years.", "total:number", "$9,000 over three years", 9000),
        ("Pay $800.00, in 8 equal parts.", "total:number", "$800.00, in 8 equal parts", 800),
        ("Clause 2.1: the price is 1.200 €, and postage 4,50 €.", "fee:number", "1.200 €", 1200),
        ("Interest is 1.5% a month.", "rate:number", "1.5%", 1.5),
        ("Give forty-five (45) days' notice.", "notice:number", "forty-five (45) days", 45),
        ("It is one thousand two hundred and fifty dollars.", "fee:number", "1250", 1250),
        ("There is a 30-day notice period.", "notice_days:number", "30 days", 30),
        ("The term is two years.", "term:number=the term in months", "two years", 24),
        ("The term is two and a half years.", "term_months:number", "30", 30),
        ("Staff get 25 days.", "leave:number=the leave per year", "25 days", 25),
        ("The result was (1,200).", "profit:number", "(1,200)", -1200),
        ("The mast is 30m tall.", "height:number", "30m", 30),
        ("Made on the 3rd day of March, 2025.", "day:date", "3rd day of March, 2025", "2025-03-03"),
        ("Made on the twenty-first of May 2025.", "day:date", "21 May 2025", "2025-05-21"),
        ("From the first day of June, 2023.", "day:date", "the first day of June, 2023", "2023-06-01"),
        ("It starts on Jan. 5, 2025 at noon.", "day:date", "Jan. 5, 2025", "2025-01-05"),
        ("From 03/04/2025 to 25/12/2025.", "day:date", "03/04/2025", "2025-04-03"),
        ("From 03/04/2025 to 12/25/2025.", "day:date", "03/04/2025", "2025-03-04"),
        ("The law is that of Ontario.", "law", "Ontario.", "Ontario"),
        ("Sold by Acme Inc. Holdings today.", "seller", "Acme Inc. Holdings", "Acme Inc. Holdings"),
    ],
)
def test_code_converts_what_is_copied(cell, small_model, text, field, reply, value):
    found = cell(f"An opening line.\n\n{text}", field, reply, on=small_model)
    assert (found["value"], found["status"], found["passage"]["text"]) == (value, "stated", text)


@pytest.mark.parametrize(
    ("written", "text", "reply", "value"),
    [
        ("26 February 2024", "It happened on 21 February.", "21 February", "2024-02-21"),
        ("5 November 2025", "It ends on the twenty-eighth of December.", "December 28", "2025-12-28"),
        ("2024-01-20", "We start on Feb. 29.", "Feb. 29", "2024-02-29"),
        ("26 March 2025", "I have moved you to April 22.", "April 22, 2023", "2025-04-22"),
        ("26 March 2025", "I have moved you to April 22.", "April 22, 2025", "2025-04-22"),
    ],
)
def test_a_day_with_no_year_takes_that_of_the_files_dates(cell, small_model, written, text, reply, value):
    found = cell(f"Written on {written}.\n\n{text}", "day:date", reply, on=small_model)
    assert (found["value"], found["status"], found["passage"]["text"]) == (value, "inferred", text)


@pytest.mark.parametrize(
    ("said", "copied", "value"),
    [
        ("It happened on Monday, 8 July 2024.", "7 July 2024", "2024-07-08"),
        ("It was signed on 3 June 2024, and ends in June 2026.", "June 2026", None),
        ("It was signed on 3 June 2024, and is due later in June 2024.", "June 2024", None),
        ("The day of the signing is 1/23/2023.", "23/2023", "2023-01-23"),
    ],
)
def test_only_a_miscopied_date_gives_way_to_that_of_its_sentence(server, small_model, write, said, copied, value):
    server.script = by_stage(TellOfField=said, ExtractFields=copied, TellIfGiven=True)
    path = write("one.txt", f"Written on 7 July 2024. {said}")
    assert sourcewise.extract(path, ["day:date"], model=small_model).values[0][1] == value


@pytest.mark.parametrize(
    ("text", "field", "reply", "cause"),
    [
        ("It starts on 1 May.", "day:date", "1 May", "not one whole date"),
        ("Written on 5 January 2025. It starts on 1 July.", "day:date", "1 July", "not one whole date"),
        ("From 1 June 2023 to 1 June 2024, with a fee on 1 May.", "day:date", "1 May", "not one whole date"),
        ("Signed on 15 January 2025. It ends on 31 December.", "day:date", "31 December", "not one whole date"),
        ("Born 3 March 1961. Seen 2024-09-10. Ill on 21 February.", "day:date", "21 February", "not one whole date"),
        ("Signed on 5 March 2024. It ends on 1 April next year.", "day:date", "1 April", "not one whole date"),
        ("Signed on 5 March 2024. It ends on April 1st of 2027.", "day:date", "April 1st", "not one whole date"),
        ("Signed on 5 March 2024. Clause 12 may be waived.", "day:date", "12 May", "not one whole date"),
        ("Written on 5 May 2025.", "day:date", "1 May", "not one whole date"),
        ("Signed on 5 March 2024 for 12 months. It ends on 4 March.", "day:date", "4 March 2025", "does not bear out"),
        ("Signed on 5 March 2024. It runs to 2027. It ends on 4 March.", "day:date", "4 March 2027", "not bear out"),
        ("From 26 March 2025, for three years. It ends on 25 March.", "day:date", "25 March 2028", "not bear out"),
        ("Written on 26 March 2025. We met a decade ago, on April 22.", "day:date", "April 22, 2015", "not bear out"),
        ("Written on 26 March 2025. It began on April 22, '19.", "day:date", "April 22, 2019", "not bear out"),
        ("The fee is $1,200.", "fee:number", "$1,300", "does not bear out"),
        ("Signed on 30 June 2025.", "notice:number", "30 days", "does not bear out"),
        ("Give three months' notice.", "notice_days:number", "three months", "no exact value"),
        ("It is $9,000 over three years.", "yearly_fee:number", "$9,000 over three years", "not one number"),
        ("2.1 The price is 1.200 €.", "fee:number", "1.200 €", "decimal="),
        ("It takes 10-20 days.", "days:number", "10-20 days", "not one number"),
        ("The price is 1.200 €.", "fee:number", "1.200 €", "decimal="),
        ("It starts on 03/04/2025.", "day:date", "03/04/2025", "date_order="),
        ("It starts on 03/04/2025.", "day:date", "2025-03-04", "date_order="),
        ("It starts in March 2025.", "day:date", "March 2025", "not one whole date"),
        ("It starts in March 2025.", "day:date", "1 March 2025", "does not bear out"),
        ("Disputes go to a court.", "law", "Delaware", "does not bear out"),
        ("Disputes go to a court.", "renews:boolean", "yes", "does not bear out"),
    ],
)
def test_a_copy_that_the_text_does_not_bear_out_is_withheld(cell, small_model, text, field, reply, cause):
    found = cell(text, field, reply, on=small_model)
    assert (found["value"], found["status"]) == (None, "withheld")
    assert cause in found["note"]


@pytest.mark.parametrize(("field", "value"), [("total:number", 1200), ("monthly_fee:number", None)])
def test_a_figure_that_is_not_in_the_text_is_asked_for_again_as_a_quote(server, small_model, write, field, value):
    server.script = by_stage(
        TellOfField=lambda call: "We pay $1,200 a year." if "Quote" in call.question else "It is $100.",
        ExtractFields=lambda call: re.search(r"\$[\d,]*\d", call.question)[0],
        TellIfGiven=True,
    )
    answer = sourcewise.extract(write("one.txt", "We pay $1,200 a year."), [field], model=small_model)
    assert (answer.values[0][1], bool(answer.warnings)) == (value, value is None)


def test_a_second_try_that_is_cut_off_costs_no_other_cell(server, small_model, write):
    def tell(call):
        if "Quote" in call.question:
            return Reply("The total is", finish_reason="length")
        return "Acme Ltd" if "supplier" in call.question else "It is $100."

    server.script = by_stage(TellOfField=tell, ExtractFields="$100", TellIfGiven=True)
    path = write("one.txt", "Acme Ltd supplies. We pay $1,200.")
    assert sourcewise.extract(path, ["supplier", "total:number"], model=small_model).values[0][1:] == ["Acme Ltd", None]


@pytest.mark.parametrize(
    ("text", "reply", "status"),
    [
        ("The deposit is refundable.", "not refundable", "withheld"),
        ("Signed by Alexandra Reed.", "Alexander Reed", "withheld"),
        ("Signed: Reed, Alexandra.", "Alexandra Reed", "stated"),
        ("The deposit will not be refunded.", "not refunded", "stated"),
        ("We deliver ten laptops.", "Laptop", "stated"),
    ],
)
def test_a_copied_text_may_bring_no_name_or_negation_of_its_own(cell, small_model, text, reply, status):
    assert cell(text, "term", reply, on=small_model)["status"] == status


def test_what_a_party_does_not_provide_is_a_no(server, small_model, write):
    said = "The landlord does not provide parking."
    server.script = by_stage(TellOfField=said, ReadYesOrNo="no")
    assert sourcewise.extract(write("one.txt", said), ["parking:boolean"], model=small_model).values[0][1] is False


def test_a_report_of_silence_is_not_taken_for_a_no(cell, small_model):
    said = "The text does not mention any renewal."
    assert cell("It ends in May.", "renews:boolean", said, on=small_model)["status"] == "missing"


def test_a_flag_settles_what_a_text_leaves_open(cell):
    assert cell("It starts on 03/04/2025.", "day:date", "2025-03-04", date_order="dmy")["value"] == "2025-04-03"
    assert cell("The price is 1.200 €.", "fee:number", "1.200 €", decimal="comma")["value"] == 1200


@pytest.mark.parametrize(
    ("text", "field", "reply", "value", "status"),
    [
        ("The fee is $14,400 a year.", "monthly:number", 1200, 1200, "inferred"),
        ("The price is 1.200 €.", "fee:number", 1200, 1200, "stated"),
        ("Der Satz ist 1,125 %, nicht 2,5 %.", "rate:number", 1.125, 1.125, "stated"),
        ("The dose is 0.00001 g.", "dose:number", 0.00001, 0.00001, "stated"),
        ("Die Miete ist 1.200 €, plus 80,50 €.", "fee:number", "1.200", 1200, "stated"),
        ("The fee is 80 €.", "currency", "€", "€", "stated"),
        ("The rod is 1.125 inches long.", "length:number", 1.125, 1.125, "stated"),
        ("Beginn ist der 1. März 2025.", "day:date", "2025-03-01", "2025-03-01", "inferred"),
        ("In Leeds, from 03/04/2025.", "day:date", "2025-04-03", "2025-04-03", "ambiguous"),
        ("It rolls over each year.", "renews:boolean", True, True, "stated"),
        ("The tenant rents the flat.", "kind", "lease", "lease", "inferred"),
        ("The sender is Unknown.", "sender", "Unknown", "Unknown", "stated"),
        ("The tenant rents the flat.", "law", "Not stated", None, "missing"),
    ],
)
def test_a_capable_models_right_reply_survives(cell, text, field, reply, value, status):
    found = cell(text, field, reply, cited="#1")
    assert (found["value"], found["status"]) == (value, status)


def test_a_value_with_no_passage_is_marked_in_the_file_too(cell):
    assert cell("The fee is $1,200.", "fee:number", 1300, out="out.csv")["status"] == "unsupported"
    assert "fee: The model gave '1300', which was not found in the text" in sheet("out.csv")[0]["doubts"]


@pytest.mark.parametrize("name", ["text", "field", "value", "unit", "answer", "items", "Größe (m²)", "2024", "_id"])
def test_any_name_is_a_columns(write, server, model, name):
    def script(call):
        label = re.search(r"Reply in this form.\n(.*?):", call.system)[1]
        return Reply(f"{label}: =SUM(A1)")

    server.script = script
    source = write("a.txt", "It says =SUM(A1) here.")
    assert sourcewise.extract(source, {name: "it"}, model=model, out="o.csv").values == [["a.txt", "=SUM(A1)"]]
    assert sheet("o.csv")[0][name] == "'=SUM(A1)"
    assert sourcewise.ask(source, f"{name}=it", program="extract", model=model).unit == ""


def test_files_that_fail_lose_no_other(cli, server, contracts, write):
    write("contracts/broken.pdf", b"%PDF-1.4 and no more")
    write("contracts/empty.txt", "")
    faults = {2: Reply("busy", status=500), 3: Reply("I cannot help with that.")}
    server.script = lambda call: faults.get(number_in(call)) or perfect(call)
    result = cli("extract", contracts, *FLAGS, "--out", "terms.csv", *server.flags, "--json").json
    assert list(result["failed"]) == ["broken.pdf", "cedar.txt", "delta.txt", "empty.txt"]
    assert (result["caveat"], len(result["warnings"])) == ("Read 6 of 10 files.", 4)
    rows = sheet("terms.csv")
    assert [row["fee"] for row in rows] == ["1200", "2200", "", "", "", "5200", "", "6200", "7200", "8200"]
    assert rows[2]["doubts"].startswith("Not read.")

    server.script = perfect
    server.calls.clear()
    assert cli("extract", contracts, *FLAGS, "--out", "terms.csv", *server.flags).status == 0
    assert (len(server.calls), sheet("terms.csv")[3]["fee"]) == (2, "3200")


def test_a_repeat_is_free_and_a_new_file_costs_one_call(cli, server, contracts, write):
    command = ["extract", contracts, *FLAGS, *server.flags, "--json"]
    assert cli(*command, "--dry-run", "--out", "o.csv").json["usage"]["calls"] == 8
    assert not server.calls and not Path("o.csv").exists()
    first = cli(*command).json
    assert (cli(*command).json["cells"], len(server.calls)) == (first["cells"], 8)
    write("contracts/new.txt", contract(1) + " It is new.")
    assert (len(cli(*command).json["values"]), len(server.calls)) == (9, 9)
    cli(*command, "--no-cache")
    assert len(server.calls) == 18


def test_a_stopped_run_keeps_its_rows_and_replaces_no_complete_file(cli, server, contracts):
    command = ["extract", contracts, *FLAGS, *server.flags, "--out", "terms.csv", "--threads", 1]
    assert cli(*command, "--max-calls", 3).refused(1, "cap of 3")
    assert [bool(row["fee"]) for row in sheet("terms.csv")] == [True] * 3 + [False] * 5
    assert cli(*command, "--max-calls", 5).status == 0
    complete = sheet("terms.csv")
    assert cli(*command, "--max-calls", 2, "--no-cache").refused(1, "terms.partial.csv")
    server.script = lambda call: Reply("busy", status=500) if number_in(call) == 2 else perfect(call)
    assert cli(*command, "--no-cache").refused(1, "left as it was")
    assert sheet("terms.csv") == complete


def test_a_long_file_is_searched_and_says_how_much_was_read(write, server):
    filler = [f"Clause {number} is about the weather in the valley, which changes often." for number in range(900)]
    source = write("long.txt", "\n\n".join([*filler[:700], "The monthly fee is $4,321.", *filler[700:]]))
    server.script = lambda call: {"fee": 4321 if "$4,321" in call.system else None, "law": None}
    model = sourcewise.connect("scripted", base_url=server.url, context_window=2048)
    answer = sourcewise.extract(source, [FIELDS[1], "law=the governing law"], model=model)
    assert (answer.values, len(server.calls)) == ([["long.txt", 4321, None]], 3)
    assert [item.text for item in answer.evidence] == ["The monthly fee is $4,321."]
    assert "law: Not in the likeliest" in answer.warnings[0]
    assert not sourcewise.extract(source, ["law"], model=model, settings={"searches": 100}).warnings


def test_any_file_is_read_as_text_and_has_a_name_of_its_own(write, server, model, shop):
    book = openpyxl.Workbook()
    book.active.append(["Fee", 5])
    book.save("bill.xlsx")
    files = [write("a/bill.txt", "item,cost\nFee,5\n"), write("b/bill.txt", "Fee: 5"), "bill.xlsx", "bill.xlsx", shop]
    server.script = lambda call: {"fee": 5}
    answer = sourcewise.extract(files, ["fee:number"], model=model)
    assert answer.values == [[str(files[0]), 5], [str(files[1]), 5], ["bill.xlsx", 5], ["shop.db", None]]
    assert "is a database" in answer.failed["shop.db"]


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "Add --field"),
        (["--field", "fee:money=x"], "text, number, date, boolean"),
        (["--field", "=x"], "cannot name a field"),
        (["--field", "fee=x", "--field", "Fee=y"], "two columns"),
        (["--field", "file=x"], "two columns"),
        (["--field", "a=x", "--chart", "c.png"], "number"),
        (["--field", "a=x", "--out", "t.docx"], ".csv"),
        (["--field", "a=x", "--out", "contracts/t.csv"], "reads it"),
        (["--field", "a=x", "--program", "pearl"], "not pearl"),
        (["--field", "a=x", "absent.txt"], "does not exist"),
        (["--field", "a=x", "--date-order", "ymd"], "dmy"),
        (["--field", "a=x", "--ray", "auto", "--max-calls", "3"], "--max-calls"),
    ],
)
def test_bad_input_is_refused_before_any_call(cli, server, contracts, arguments, phrase):
    assert cli("extract", contracts, *arguments, *server.flags).refused(2, phrase)
    assert not server.calls


def test_the_stage_can_reason_first(server, model, contracts):
    program = sourcewise.load_program("extract")
    stage = program.stages()["document.extract.fields"]
    program.set_stage("document.extract.fields", dspy.ChainOfThought(stage.signature))
    server.script = lambda call: Reply(json.dumps({"reasoning": "It says so.", **perfect(call)}))
    assert sourcewise.extract("contracts/birch.txt", FIELDS, program=program, model=model).values == [right_row(1)]
    assert "Reasoning:" in server.calls[0].system


def test_a_corrected_table_is_a_sheet_of_right_cells(cli, server, contracts):
    assert cli("extract", contracts, *FLAGS, "--out", "terms.xlsx", *server.flags).status == 0
    book = openpyxl.load_workbook("terms.xlsx")
    book["Result"]["C2"] = 1250
    book.save("right.xlsx")
    flags = ["--source", contracts, "--program", "extract", "--no-track", "--json", *server.flags]
    run = cli("eval", "right.xlsx", *FLAGS, *flags).json
    assert (run["n"], run["score"]) == (40, pytest.approx(39 / 40))


@pytest.mark.parametrize(("fee", "phrase"), [("#DIV/0!", "spreadsheet's error"), ("1,200", "more cells than")])
def test_a_right_cell_that_would_be_misread_is_refused(cli, server, contracts, write, fee, phrase):
    right = write("right.csv", f"file,supplier=who supplies,fee:number\namber.txt,Amber Ltd,{fee}\n")
    result = cli("eval", right, "--source", contracts, "--program", "extract", "--no-track", *server.flags)
    assert (result.status, server.calls) == (2, [])
    assert phrase in result.err
