"""PDF pages that are easy to misread: each is read right, or else warned of by its number."""

import pytest
from conftest import CASES
from pdfs import lines, write_mapped_pdf
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate, Table

import sourcewise

PROSE = [
    "The ferry leaves the north quay every morning and",
    "calls at both of the islands before it turns for",
    "home with the mail, the milk and any walkers who",
    "have had enough of the rain. The fare for a dog is",
    "half of that for a child, and bicycles go free on",
    "every day but Sunday.",
]


def read(path):
    described = sourcewise.open_source(path).describe(dump=True)
    return described["text"].strip(), described["warnings"]


def put(canvas, placed):
    for x, y, text in placed:
        canvas.drawString(x, y, text)


def put_rows(canvas, rows, columns):
    for at, row in enumerate(rows):
        put(canvas, [(x, 700 - 14 * at, text) for x, text in zip(columns, row, strict=True)])


@pytest.fixture
def drawn(tmp_path):
    def save(*pages):
        canvas = Canvas(str(tmp_path / "own.pdf"), pagesize=(612, 792))
        for draw in pages:
            canvas.setFont("Helvetica", 10)
            draw(canvas)
            canvas.showPage()
        canvas.save()
        return tmp_path / "own.pdf"

    return save


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("banded-rows", "North Cove | 388 |  | 4\nDenholm | 502 | 31\nElm Cross | 129"),
        ("form-fields", "Borrower: | Odile Varga\nDeposit: | 340 EUR\nReturn by: | 2031-04-18"),
        ("margin-stamp", "cover the survey, the\nhire of the barge and the disposal of the silt."),
        ("line-numbers", "for about\nforty minutes"),
        ("overprinted", "Storage\nAmount due\n75\nThank you"),
        ("side-by-side-lists", "• Mondays\n• Thursdays in summer\n3. What must go to the depot?"),
        ("narrow-columns", "Action | Guest | Clerk | Auditor | Owner\nRead ledger |  | X | X | X"),
        ("struck-out", "give ~~30~~ 60 days"),
        ("statement-rows", "Advertising | 3,418 | 2,960 | 2,705\nResearch | 5,102 | 4,877 | 4,390"),
        ("statement-rows", "| 2031 | 2030 | 2029\nSales | $ 48,210 | $ 44,975 | $ 41,300"),
        ("empty-column", "Line | Item | Discount % | Unit price | Amount"),
        ("empty-column", "1 | Desk lamp |  | 24.50 | 49.00"),
        ("mark-matrix", "Action | Clerk | Buyer | Auditor | Owner\nApprove a refund | X |  | X\n"),
        ("vertical-rules", "Person | Duty | Day\nAnka | Bins | Mon\nBram | Stairs | Wed\n"),
        ("invoice-blocks", "Account number:\n7730 1145\n\nBill to:\nOrla Fenwick\n14 Quarry Lane"),
        ("drawn-ticks", "☐ Passed | ☒ Failed"),
        ("right-to-left", "מספר הטיסה הוא XQ315 והיא יוצאת בבוקר"),
        ("mirrored", "First close the main valve.\nThen drain the tank."),
    ],
)
def test_a_known_hard_page_is_read_right(name, right):
    text, warnings = read(CASES / f"pdf-{name}.pdf")
    assert right in text
    assert not warnings


def test_a_script_that_neither_its_font_nor_ocr_can_read_is_warned_of():
    text, (warning,) = read(CASES / "pdf-no-unicode-map.pdf")
    assert text.startswith("Annex 2 to the lease")
    assert warning.startswith("Page 1: some words cannot be read")


def test_rows_between_sparse_rules_stay_apart(drawn):
    rows = [("Stop", "On", "Off"), *((f"Quay {at}", str(at * 7), f"{at}.5") for at in range(1, 13))]

    def page(canvas):
        put_rows(canvas, rows, (80, 200, 300))
        for at in (0, 1, 5, 9, 13):
            canvas.line(72, 710.5 - 14 * at, 360, 710.5 - 14 * at)

    assert read(drawn(page)) == ("\n".join(map(" | ".join, rows)), [])


def test_a_forms_values_stand_by_their_labels(drawn):
    def page(canvas):
        put(canvas, [(72, 700, "Vessel:"), (72, 660, "Berth:"), (72, 620, "Insured:"), (72, 580, "Paid:")])
        form = canvas.acroForm
        form.textfield(name="pin", value="secret", fieldFlags="password", x=200, y=400, height=18)
        form.textfield(name="vessel", value="Grey Heron", x=200, y=694, height=18)
        form.choice(name="berth", value="East", options=["West", "East"], x=200, y=654, height=18)
        form.checkbox(name="insured", checked=True, x=200, y=616, size=14)
        form.checkbox(name="paid", checked=False, x=200, y=576, size=14)

    text, _ = read(drawn(page))
    filled = ["Vessel: Grey Heron", "Berth: East", "Insured: ☒", "Paid: ☐"]
    assert list(filter(None, text.replace(" | ", " ").splitlines())) == filled


@pytest.mark.parametrize(("angle", "x", "y"), [(90, 40, 620), (270, 580, 730), (40, 100, 630)])
def test_a_stamp_or_watermark_stands_apart(drawn, angle, x, y):
    def page(canvas):
        put(canvas, lines(*PROSE))
        canvas.translate(x, y)
        canvas.rotate(angle)
        canvas.drawString(0, 0, "Received 4 June 2031")

    assert read(drawn(page)) == ("\n".join(PROSE) + "\n\nReceived 4 June 2031", [])


def test_line_numbers_go_but_a_tables_row_numbers_stay(drawn):
    numbers = lines(*map(str, range(21, 27)), x=40)
    assert read(drawn(lambda canvas: put(canvas, numbers + lines(*PROSE))))[0] == "\n".join(PROSE)
    teams = lines("Rovers", "United", "Town", "City", "Albion", "Athletic")
    assert read(drawn(lambda canvas: put(canvas, numbers + teams)))[0].startswith("21 | Rovers\n22 | United")
    years = lines(*map(str, range(2015, 2021)), x=30)
    assert read(drawn(lambda canvas: put(canvas, years + lines(*PROSE))))[0].startswith("2015")
    assert read(drawn(lambda canvas: put(canvas, numbers + lines(*map(str.lower, PROSE)))))[0].startswith("21")


def test_text_that_is_printed_over_itself_is_read_once(drawn):
    def page(canvas):
        for shift in (0, 0.3, 0.6):
            put(canvas, lines("Balance 11 11", "Due now", x=72 + shift))

    assert read(drawn(page))[0] == "Balance 11 11\nDue now"


def test_lists_side_by_side_are_read_in_turn(drawn):
    left, right = ["• Rope", "• Flares", "• Charts", "• Oars"], ["• Tea", "• Bread", "• Soup", "• Jam"]
    text, _ = read(drawn(lambda canvas: put(canvas, lines(*left) + lines(*right, x=330))))
    assert list(filter(None, text.splitlines())) == left + right


def test_a_rule_keeps_close_cells_apart(drawn):
    def page(canvas):
        put_rows(canvas, [("Ayes", "247", "Noes", "12"), ("Ayes", "198", "Noes", "61")], (72, 150, 172, 260))
        canvas.line(169.5, 600, 169.5, 720)

    assert read(drawn(page))[0] == "Ayes | 247 | Noes | 12\nAyes | 198 | Noes | 61"


@pytest.mark.parametrize(("height", "right"), [(703, "Rent is ~~900 euros~~ 950."), (698, "Rent is 900 euros 950.")])
def test_a_stroke_through_words_is_marked_and_an_underline_is_not(drawn, height, right):
    def page(canvas):
        canvas.drawString(72, 700, "Rent is 900 euros 950.")
        canvas.line(72 + canvas.stringWidth("Rent is "), height, 72 + canvas.stringWidth("Rent is 900 euros"), height)

    assert read(drawn(page)) == (right, [])


@pytest.mark.parametrize("mirror", [(1, 0, 0, -1, 0, 792), (-1, 0, 0, 1, 612, 0)])
def test_a_mirrored_page_is_read_in_order(drawn, mirror):
    def page(canvas):
        canvas.transform(*mirror)
        put(canvas, lines(*PROSE))

    assert read(drawn(page)) == ("\n".join(PROSE), [])


def test_drawn_ticks_are_read(drawn):
    def ballot(canvas):
        put(canvas, [(90, 700, "Carried"), (190, 700, "Lost"), (90, 680, "By post"), (190, 680, "In person")])
        for x in (72, 172):
            canvas.rect(x, 698, 10, 10)
            canvas.circle(x + 5, 683, 5)
        canvas.lines([(73, 699, 81, 707), (73, 707, 81, 699)])
        canvas.circle(177, 683, 2, fill=1)

    assert read(drawn(ballot)) == ("☒ Carried | ☐ Lost\n☐ By post | ☒ In person", [])


def test_only_an_answer_that_cites_a_doubtful_page_carries_its_warning(drawn, model, server):
    def amended(canvas):
        canvas.drawString(72, 700, "3060 days")
        canvas.line(72, 703, 72 + canvas.stringWidth("30"), 703)

    path = drawn(lambda canvas: put(canvas, lines(*PROSE)), amended)
    for reply, warned in (("the north quay", []), ("3060 days", [True])):
        server.script = lambda call, reply=reply: reply
        answer = sourcewise.ask(path, "What?", model=model)
        assert ["Page 2: struck-out" in warning for warning in answer.warnings] == warned


def test_a_stroke_through_part_of_a_word_is_warned_of(drawn):
    def page(canvas):
        canvas.drawString(72, 700, "3060 days")
        canvas.line(72, 703, 72 + canvas.stringWidth("30"), 703)

    text, (warning,) = read(drawn(page))
    assert (text, warning.startswith("Page 1: struck-out text touches")) == ("3060 days", True)


def test_wrapped_cells_stay_one_row_and_merged_cells_are_repeated(tmp_path):
    def gridded(rows, *spans):
        style = [("GRID", (0, 0), (-1, -1), 0.5, "black"), *(("SPAN", (0, first), (0, last)) for first, last in spans)]
        SimpleDocTemplate(str(tmp_path / "t.pdf")).build([Table(rows, style=style)])
        return read(tmp_path / "t.pdf")

    text, warnings = gridded([[f"Acme {at}\nTrading\nLtd", "High St\nLeeds\nEngland"] for at in "ABC"])
    assert (text.splitlines()[0], warnings) == ("Acme A Trading Ltd | High St Leeds England", [])
    rows = [["Region", "Town"], ["North", "Leeds"], ["", "York"], ["South", "Deal"], ["", "Rye"]]
    repeated = "Region | Town\nNorth | Leeds\nNorth | York\nSouth | Deal\nSouth | Rye"
    assert gridded(rows, (1, 2), (3, 4)) == (repeated, [])


def test_a_right_to_left_table_is_read_from_the_right(tmp_path):
    path = write_mapped_pdf(tmp_path / "own.pdf", "05D0", "42          fed cba", "1,204.5     bad")
    assert read(path) == ("אבג דהו | 42\nדאב | 1,204.5", [])


def test_a_header_over_several_columns_stands_in_the_first_of_them(drawn):
    def page(canvas):
        put(canvas, [(265, 714, "Home"), (445, 714, "Abroad")])
        rows = [("", *["Q1", "Q2", "Q3"] * 2), ("Sales", *"123456"), ("Costs", *"654321")]
        put_rows(canvas, rows, (72, 210, 270, 330, 400, 460, 520))

    assert read(drawn(page))[0].startswith(
        "| Home |  |  | Abroad\n| Q1 | Q2 | Q3 | Q1 | Q2 | Q3\nSales | 1 | 2 | 3 | 4"
    )


def test_numbers_stay_a_column_where_they_have_a_header(drawn):
    rows = [("No.", "Part", "Count"), ("1.", "Oars", "2"), ("2.", "Flares", "6")]
    assert read(drawn(lambda canvas: put_rows(canvas, rows, (72, 100, 300))))[0] == "\n".join(map(" | ".join, rows))


def test_signs_and_spaced_thousands_stay_with_their_figures(drawn):
    rows = [("Oars", "1 204,50", "€", "12,00", "€"), ("Flares", "7 310,25", "€", "98,40", "€")]
    text, _ = read(drawn(lambda canvas: put_rows(canvas, rows, (72, 200, 242, 280, 308))))
    assert text == "Oars | 1 204,50 € | 12,00 €\nFlares | 7 310,25 € | 98,40 €"


def test_a_table_keeps_its_empty_columns_on_later_pages(drawn):
    header = ("Date", "Payee", "Debit", "Credit")

    def page(rows):
        def draw(canvas):
            canvas.translate(0, 50)
            put_rows(canvas, rows, (72, 150, 300, 400))

        return draw

    first = [header, ("1 May", "Rent", "450.00", ""), ("2 May", "Wages", "", "900.00")]
    second = [("3 May", "Refund", "", "12.00"), ("4 May", "Interest", "", "0.40")]
    text, _ = read(drawn(page(first), page(second)))
    assert text.endswith("3 May | Refund |  | 12.00\n4 May | Interest |  | 0.40")


def test_a_table_on_its_side_below_upright_prose_keeps_its_rows(drawn):
    rows = [("Quay", "Boats", "Fees"), ("North", "12", "340.50"), ("South", "7", "98.00"), ("East", "31", "12.25")]

    def page(canvas):
        put(canvas, lines(*PROSE))
        canvas.translate(900, 0)
        canvas.rotate(90)
        put_rows(canvas, rows, (72, 200, 300))

    assert read(drawn(page)) == ("\n".join(PROSE) + "\n\n" + "\n".join(map(" | ".join, rows)), [])


def test_a_running_header_with_a_reference_is_kept_once(drawn):
    def page(canvas):
        put(canvas, [(72, 760, "Account 7730 1145"), (400, 760, "Harbour Bank"), *lines(*PROSE)])

    text, _ = read(drawn(page, page, page))
    assert (text.count("Account 7730 1145"), text.count("Harbour Bank")) == (1, 0)


def test_an_address_is_read_apart_from_a_summary_on_the_same_baselines(drawn):
    address = ["Bill To", "Orla Fenwick", "14 Quarry Lane"]
    summary = [("Invoice", "55012"), ("Date", "4 May 2031"), ("Terms", "Net 30")]

    def page(canvas):
        put(canvas, lines(*address, top=700))
        put_rows(canvas, summary, (350, 450))

    assert read(drawn(page))[0] == "\n".join(address) + "\n\n" + "\n".join(map(" | ".join, summary))


def test_a_table_of_sentences_keeps_its_rows_though_it_is_drawn_by_columns(drawn):
    left = ["The tenant pays the rent", "The landlord insures the roof", "Both sides give written notice"]
    right = ["Interest runs at four per cent", "The rent may be withheld", "The lease goes on for a year"]
    text, _ = read(drawn(lambda canvas: put(canvas, lines(*left) + lines(*right, x=330))))
    assert text.splitlines() == [f"{one} | {other}" for one, other in zip(left, right, strict=True)]


def test_numbered_clauses_are_not_a_table(drawn):
    rows = [("2", "Rent"), ("2.1", "The tenant shall pay the rent to the"), ("", "Landlord."), ("2.2", "Interest")]
    text, _ = read(drawn(lambda canvas: put_rows(canvas, rows, (72, 110))))
    assert text.split() == " ".join(map(" ".join, rows)).split()
