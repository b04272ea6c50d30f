"""Search knows where a passage is from: its file, its headings and its table's header."""

import re
from email.message import EmailMessage

import docx
import pytest
from conftest import CASES
from hypothesis import given
from hypothesis import strategies as st
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table
from scripted import by_stage
from stories import story

import sourcewise
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.documents.origins import labels_of, named_files
from sourcewise.sources.documents.reading import document_of
from sourcewise.sources.documents.search import passages_of

PLANS = CASES / "retrieve-file-name"
FIRST = [["Port", "Ships", "Cranes"], *([f"Port{at}", str(at * 3), str(at + 9)] for at in range(150))]
SECOND = [["Depot", "Grain", "Timber"], *([f"Depot{at}", str(at * 7), str(at + 5)] for at in range(300))]
SECOND[200] = ["Wexcombe", "4711", "815"]


@pytest.fixture
def narrow(server):
    return sourcewise.connect("scripted", base_url=server.url, cache=False, context_window=4000)


def answering(server):
    return next(call.system for call in server.calls if call.stage == "AnswerFromText")


def fee_of(plan):
    return (PLANS / f"{plan}.txt").read_text().partition(". ")[0]


@pytest.mark.parametrize("program", ["retrieve", "auto", "readagent", "direct"])
@pytest.mark.parametrize(
    ("question", "plans"),
    [
        ("What is the monthly fee of the saffron plan?", ["saffron"]),
        ("Is the monthly fee in topaz.txt above that of Rowan's?", ["topaz", "rowan"]),
    ],
)
def test_a_file_that_the_question_names_is_read(server, narrow, program, question, plans):
    server.script = by_stage(Gist="A plan.")
    sourcewise.ask(PLANS, question, program=program, model=narrow)
    for plan in plans:
        assert fee_of(plan) in answering(server).rpartition(f"# {plan}.txt\n")[2].partition("\n# ")[0]


@pytest.mark.parametrize(
    ("names", "question", "named"),
    [
        ("AcmeCorp_MSA_v2.docx acme-nda.pdf Zenith_MSA.pdf", "Who signs Acme's MSA?", "AcmeCorp_MSA_v2.docx"),
        ("2023/report.pdf 2024/report.pdf notes.txt", "What was the profit in the 2023 report?", "2023/report.pdf"),
        ("chapter_03.md chapter_13.md chapter_30.md", "Who dies in chapter 3?", "chapter_03.md"),
        ("lease.txt lease-amendment.txt deed.txt", "Does the lease amendment stand?", "lease.txt lease-amendment.txt"),
        ("a.txt b.txt 2.txt", "Is a fee of 2 euros in b.txt?", "b.txt"),
        ("Zoë.txt 契約書.txt other.txt", "Did zoe sign 契約書の件?", "Zoë.txt 契約書.txt"),
        ("invoice-1.pdf invoice-2.pdf invoice-3.pdf", "Which invoice is the largest?", ""),
    ],
)
def test_a_file_is_named_in_full_or_by_what_tells_it_apart(names, question, named):
    documents = [document_of(name, Extracted("The same text.")) for name in names.split()]
    assert [file.document.name for file in named_files(documents, question)] == named.split()


def test_a_named_file_leaves_room_for_an_answer_in_another(server, narrow, write, tmp_path):
    write("notes/budget.txt", story(9000))
    write("notes/minutes.txt", f"{story(900, seed=1)}\nOrsolya approved the budget.")
    sourcewise.ask(tmp_path / "notes", "Who approved the budget?", program="retrieve", model=narrow)
    assert "Orsolya approved" in answering(server)


def test_an_attachment_that_the_question_names_is_read_under_its_name(server, narrow, write):
    mail = EmailMessage()
    mail.set_content("Here are all of our plans.")
    for plan in sorted(PLANS.iterdir()):
        mail.add_attachment(plan.read_text(), filename=plan.name)
    question = "What is the monthly fee of the saffron plan?"
    sourcewise.ask(write("plans.eml", mail.as_bytes()), question, program="retrieve", model=narrow)
    assert fee_of("saffron") in answering(server).partition("Attachment: saffron.txt")[2][:99]


@pytest.mark.parametrize("program", ["retrieve", "readagent"])
def test_a_row_comes_with_its_header(server, narrow, program):
    source = sourcewise.open_source(CASES / "retrieve-table-header.md")
    (row,) = (line for line in source.text.splitlines() if "Wexcombe" in line)

    def look_up(call):
        return re.findall(r"(pages? [\d-]+): ", call.question)[:1]

    server.script = by_stage(Gist="Depots.", LookUpPages=look_up, AnswerFromText=row.split(" | ")[1])
    answer = sourcewise.ask(source, "What are the figures for Wexcombe?", program=program, model=narrow)
    assert "| Depot | Grain | Timber | Salt |" in answering(server).partition(row)[0]
    assert row in answering(server)
    assert answer.evidence
    assert all(source.text[each.start : each.end] == each.text for each in answer.evidence)


def as_html(path):
    tables = ("".join(f"<tr><td>{'<td>'.join(row)}" for row in rows) for rows in (FIRST, SECOND))
    path.write_text("<h1>Annual report</h1><table>{}</table><table>{}</table>".format(*tables))


def as_word(path):
    document = docx.Document()
    document.add_heading("Annual report")
    for rows in (FIRST, SECOND):
        table = document.add_table(0, 3)
        for row in rows:
            for cell, text in zip(table.add_row().cells, row, strict=True):
                cell.text = text
        document.add_paragraph()
    document.save(path)


def as_pdf(path):
    parts = [Paragraph("ANNUAL REPORT"), Table(FIRST, 90), Paragraph("The depots follow."), Table(SECOND, 90)]
    SimpleDocTemplate(str(path)).build(parts)


@pytest.mark.parametrize(("name", "make"), [("r.html", as_html), ("r.docx", as_word), ("r.pdf", as_pdf)])
def test_a_row_of_any_format_comes_with_its_own_tables_header(server, model, tmp_path, name, make):
    make(tmp_path / name)
    sourcewise.ask(tmp_path / name, "Figures for Wexcombe?", program="retrieve", settings={"budget": 600}, model=model)
    before, row, _ = answering(server).partition("Wexcombe | 4711 | 815")
    assert row
    assert "Depot | Grain | Timber" in before
    assert "annual report" in before.lower()
    assert "Cranes" not in before


@pytest.mark.parametrize("heading", ["## {}", "{}\n------", "4.2 {}", "{}"])
def test_a_passage_is_found_by_its_heading_and_shown_under_it(server, model, write, heading):
    sections = [
        f"{heading.format(region)}\n\n{story(900, seed=seed)}\n\nThe manager is {manager}.\n\n"
        for seed, (region, manager) in enumerate([("Jutland", "Ann"), ("Algarve", "Ben"), ("Umbria", "Cy")])
    ]
    settings = {"budget": 600, "search": "bm25"}
    path = write("regions.md", "".join(sections))
    sourcewise.ask(path, "Who is the manager in Umbria?", program="retrieve", settings=settings, model=model)
    assert "The manager is Cy." in answering(server).partition("Umbria")[2]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("# Plan\n\n## Old\n\nText.\n\n## New\n\n```\n# code\n```\nHERE.", ["# Plan", "## New"]),
        (
            "| Quarter\n| 2031 | 2030\nCash | 5 | 6\nDebts:\nLoans | 7 | 8\nHERE | 1 | 2",
            ["| Quarter\n| 2031 | 2030", "Debts:"],
        ),
        ("Item | Cost\nPen | 5\nItem | Weight\nInk | 7\nHERE | 1", ["Item | Cost", "Item | Weight"]),
        ("|a|b|\n|-|-|\n|1|2|\n\n|c|d|\n|-|-|\n|3|4|\n|HERE|5|", ["|c|d|\n|-|-|"]),
        ("a | b\nc | 1\n\nThe table is over.\n\nHERE.", []),
        (
            "5. Term\n\n5.1 Notice. Write to us.\n\n5.2 Breach. It ends:\n\n(a) HERE.",
            ["5. Term", "5.2 Breach. It ends:"],
        ),
        ("Section 6 states the terms.\n\nThe parties to this\ndeed agree.\n\nHERE.", []),
        (
            f"(in euros)\n\nItem | 2031\nPen | 5\n{'Long ' * 20}:\nInk | 7\nHERE | 1",
            ["(in euros)", "Item | 2031", f"{'Long ' * 20}:"],
        ),
        ("Ann: Yes\nBen: No\nHERE.", []),
    ],
)
def test_the_labels_of_a_passage_are_those_that_it_stands_under(text, labels):
    start = text.index("HERE")
    passage = document_of("a.txt", Extracted(text)).whole().part(start, len(text))
    assert [label.text.strip() for label in labels_of(passage)] == labels


LINES = ["# A", "## B", "", "a | b", "c | 1", "|", "|-|-|", "===", "TITLE", "1.1 Fee. Due.", "```", "Some words.", " "]


@given(st.lists(st.sampled_from(LINES), min_size=1, max_size=30))
def test_a_label_is_always_earlier_text_of_the_same_document(lines):
    document = document_of("a.md", Extracted("\n".join(lines)))
    for passage in passages_of([document], 3):
        assert all(0 <= label.start < label.end <= passage.start for label in labels_of(passage))
