import json

import docx
import pytest
from pdfs import SCAN, lines, write_pdf
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

import sourcewise

STORY = "Zoë left Köln on Monday, before dawn.\n\nShe came back, tired, in the spring of 1990.\n"
ORDERED = "Terms follow.\n\nNotice period | 45 days\n\nSigned in May."


def read(cli, path, *flags):
    (source,) = cli("inspect", path, "--dump", "--json", *flags).json["sources"]
    assert source["kind"] == "document"
    return source


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_in_any_encoding(cli, write, encoding, line_end):
    source = read(cli, write("story.txt", STORY.replace("\n", line_end).encode(encoding)))
    assert (source["text"], source["words"]) == (STORY, 16)
    assert bool(source["warnings"]) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("The fee is due, in full, on Monday.", "document"),
        ("Dear Ann,\n\nThanks, as ever, for the parcel.\n\nYours,\nBen\n", "document"),
        ("Ann: Yes, fine\nBen: No, later\nAnn: Well, then\n", "document"),
        ("He came, he saw, he left.\nShe ran, she hid, she won.\n", "document"),
        ("第一章\n他走了，她来了。\n", "document"),
        ("2024-01-01 10:00:01,123 INFO up\n2024-01-01 10:00:02,456 INFO down\n", "document"),
        ("<!-- note -->\n" * 60 + "# Title\n", "document"),
        ("name,city\nAnn,Rome\nBen,Oslo\n", "table"),
        ("name\tnote\nAnn\tShe left, and came back. Then she left.\n", "table"),
        ("Heat,directed_by,Michael Mann\nThief,directed_by,Michael Mann\n", "graph"),
    ],
)
def test_a_text_file_is_told_from_a_table_and_a_graph(write, content, kind):
    assert sourcewise.open_source(write("file.txt", content)).kind == kind


def test_html_keeps_order_and_cell_boundaries(cli, write):
    page = (
        "<html><head><title>x</title><style>p{}</style></head><body><nav>Home</nav><p>Terms\n <b>fol</b>low.</p>"
        "<table><tr><td>Notice period</td><td><p>45&nbsp;days</p></td></tr></table><script>no()</script>"
        "<p hidden>Secret</p><p>Signed in May.</p>"
    )
    assert read(cli, write("terms.html", page))["text"] == ORDERED
    assert read(cli, write("saved.txt", page))["text"] == ORDERED


def test_html_in_a_declared_code_page_and_with_unclosed_tags(cli, write):
    page = '<meta charset="iso-8859-2">' + "<font>" * 3000 + "Łódź"
    assert read(cli, write("old.htm", page.encode("iso-8859-2")))["text"] == "Łódź"


def test_word_keeps_order_and_cell_boundaries(cli, tmp_path):
    document = docx.Document()
    document.add_paragraph("Terms follow.")
    first, second, third = document.add_table(1, 3).rows[0].cells
    first.text, second.merge(third).text = "Notice period", "45 days"
    document.add_paragraph("Signed in May.")
    document.save(tmp_path / "terms.docx")
    assert read(cli, tmp_path / "terms.docx")["text"] == ORDERED


def test_transcripts_become_a_line_for_each_turn(cli, write):
    turns = [{"speaker": "Ann", "content": "Ship it\non Friday."}, {"speaker": "Ben", "content": "Agreed."}]
    cues = "WEBVTT\n\n1\n00:01.000 --> 00:02.000\n<v Ann>Ship it\n\n00:02.000 --> 00:03.000\non Friday.\n\n"
    files = [
        write("a.json", json.dumps({"topics": [{"name": "x"}], "turns": turns})),
        write("a.jsonl", "\n".join(map(json.dumps, turns))),
        write("a.vtt", f"{cues}00:03.000 --> 00:04.000\nBen: <i>Agreed.</i>\n"),
    ]
    assert {read(cli, file)["text"] for file in files} == {"Ann: Ship it on Friday.\nBen: Agreed.\n"}
    assert sourcewise.open_source(files[1], kind="table").kind == "table"


@pytest.mark.parametrize("turned", [False, True])
def test_pdf_columns_are_read_one_after_the_other(cli, tmp_path, turned):
    left = [f"left line {word} of the first column" for word in ("one", "two", "three", "four")]
    right = [text.replace("left", "right").replace("first", "second") for text in left]
    interleaved = [
        each for pair in zip(lines(*left, top=500), lines(*right, x=320, top=500), strict=True) for each in pair
    ]
    title = "A title that is long enough to run right across both of the columns below it"
    path = write_pdf(tmp_path / "paper.pdf", [*interleaved, (130, 540, title)], turned=turned)
    assert read(cli, path)["text"].split() == " ".join([title, *left, *right]).split()


def test_a_table_in_a_pdf_is_not_taken_for_columns(cli, tmp_path):
    page = [
        *lines("Notice period", "Deposit", "Rent"),
        *lines("45 days", "", "450", x=320),
        *lines("a", "b", "c", x=420),
    ]
    text = read(cli, write_pdf(tmp_path / "terms.pdf", page))["text"]
    assert text.strip() == "Notice period | 45 days | a\nDeposit |  | b\nRent | 450 | c"


def test_running_headers_go_and_give_the_printed_page(tmp_path):
    bodies = ["Apples ripen in the hill orch-", "Pears keep well.", "Plums bruise.", "Figs dry."]
    pages = [
        [(72, 760, "Fruit Report"), *lines(body, "ard lies north."), (300, 30, f"Page {at + 11}")]
        for at, body in enumerate(bodies)
    ]
    document = sourcewise.open_source(write_pdf(tmp_path / "fruit.pdf", *pages))
    assert "Fruit Report" not in document.text
    assert "Page" not in document.text
    assert "orchard lies" in document.text
    assert [page.label for page in document.pages] == ["11", "12", "13", "14"]


def test_pages_that_are_alike_keep_their_text(cli, tmp_path):
    pages = [lines(f"This is the text of part {number}.", top=750) for number in range(1, 6)]
    assert read(cli, write_pdf(tmp_path / "parts.pdf", *pages))["words"] == 35


def test_scans_are_an_error_before_any_call_or_a_warning(cli, server, tmp_path):
    scans = write_pdf(tmp_path / "scans.pdf", SCAN, SCAN)
    assert cli("ask", scans, "-q", "Who?", *server.flags).refused(2, "OCR")
    assert not server.calls
    partly = write_pdf(tmp_path / "partly.pdf", lines("The fee is ten."), SCAN, lines("The end."))
    server.script = lambda call: "ten"
    (warning,) = cli("ask", partly, "-q", "What is the fee?", "--json", *server.flags).json["warnings"]
    assert warning.startswith("partly.pdf: Page 2 was not read")


def test_encrypted_damaged_and_empty_files_are_refused(cli, write, tmp_path):
    whole = write_pdf(tmp_path / "whole.pdf", lines("Some text.")).read_bytes()
    cases = {
        write_pdf(tmp_path / "locked.pdf", lines("Some text."), password="word"): "encrypted",
        write("cut.pdf", whole[:200]): "damaged",
        write("cut.docx", b"PK\x03\x04 and no more"): "damaged",
        write("locked.docx", b"\xd0\xcf\x11\xe0" + bytes(600)): "encrypted",
        write("empty.md", ""): "empty",
        write("blank.md", " \n\n"): "no text",
        write("bare.html", "<html><script>x()</script></html>"): "no text",
        write_pdf(tmp_path / "blank.pdf", []): "no text",
        write("letter.rtf", r"{\rtf1 Hello}"): "Save it as",
    }
    for path, cause in cases.items():
        assert cli("inspect", path).refused(2, path.name, cause)


def test_a_folder_gives_its_files_and_names_those_it_skips(cli, server, write, tmp_path):
    write("notes/a.md", "The gate is green.")
    write("notes/old/a.md", "The safe code is 4711.")
    write("notes/.hidden.md", "Nothing.")
    write("notes/photo.png", b"\x89PNG\r\n\x1a\n" + bytes(range(32)) * 9)
    server.script = lambda call: "4711"
    answer = cli("ask", tmp_path / "notes", "-q", "What is the safe code?", "--json", *server.flags).json
    assert [(item["source"], item["text"]) for item in answer["evidence"]] == [("old/a.md", "The safe code is 4711.")]
    assert server.calls[0].system.startswith("# a.md\n[#1] The gate is green.\n\n# old/a.md\n[#2] The safe")
    assert ["photo.png" in warning for warning in answer["warnings"]] == [True]


def test_a_ruled_table_with_wrapped_cells_keeps_its_rows(cli, tmp_path):
    cells = [
        [
            f"If the tenant in case {case} pays the rent late or does not pay it at all",
            f"then penalty {case} falls due within ten days of the first written notice",
        ]
        for case in "ABCD"
    ]
    table = Table([list(map(Paragraph, row)) for row in cells], 180, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")])
    SimpleDocTemplate(str(tmp_path / "ruled.pdf")).build([table])
    assert list(filter(None, read(cli, tmp_path / "ruled.pdf")["text"].splitlines())) == list(map(" | ".join, cells))


def test_headings_that_count_up_are_not_page_numbers(cli, tmp_path):
    pages = [
        [(72, 760, f"Invoice No. {1041 + at}"), *lines(f"{name} owes --leak-", "check fees.")]
        for at, name in enumerate("ABCD")
    ]
    text = read(cli, write_pdf(tmp_path / "invoices.pdf", *pages))["text"]
    assert (text.count("Invoice No. 104"), text.count("--leak-check")) == (4, 4)


def test_html_keeps_what_its_layout_means(cli, write):
    page = (
        "<html style='display:none'><p><del>$90</del> <s>$70</s> $50<sup>1</sup></p>"
        "<ol start=4><li><p>Pay.<li>Leave.</ol>"
        "<table><tr><th>Plan<th>Q1<th>Q2<tr><!-- x --><td rowspan=2>Gold<td>1<td>2<tr><td colspan=2>none</table>"
    )
    expected = ["~~$70~~ $50^1", "4. Pay.", "5. Leave.", "Plan | Q1 | Q2", "Gold | 1 | 2", "Gold | none"]
    assert read(cli, write("a.html", page))["text"].split("\n\n") == expected


def test_word_keeps_what_its_formatting_means(cli, tmp_path):
    document = docx.Document()
    clause = document.add_paragraph("Pay $50", style="List Number")
    clause.add_run("1").font.superscript = True
    clause.add_run("secret").font.hidden = True
    document.add_paragraph("Leave ", style="List Number").add_run("now").font.strike = True
    document.save(tmp_path / "a.docx")
    assert read(cli, tmp_path / "a.docx")["text"] == "1. Pay $50^1\n\n2. Leave ~~now~~"


def test_records_with_a_role_are_still_a_table(write):
    assert sourcewise.open_source(write("staff.json", '[{"role": "admin", "text": "hi", "pay": 1}]')).kind == "table"


def test_files_of_one_name_are_told_apart(cli, write):
    sources = cli("inspect", write("a/r.md", "One."), write("b/r.md", "Two."), "--json").json["sources"]
    assert [source["name"] for source in sources] == ["r.md", "r.md (2)"]


def test_a_footnote_mark_does_not_join_a_figure(cli, tmp_path):
    text = "Provisions were $75<super>1</super> on the 2<super>nd</super> count of 1,204."
    SimpleDocTemplate(str(tmp_path / "report.pdf")).build([Paragraph(text)])
    assert read(cli, tmp_path / "report.pdf")["text"].strip() == "Provisions were $75^1 on the 2nd count of 1,204."


@pytest.mark.parametrize("control", ["\f", "\v", "\b", "\x01", "\x7f"])
def test_an_ascii_text_with_page_breaks_gets_no_warning(cli, write, control):
    text = f"Terms and conditions\n{control}\n" + "You may copy this text as it is.\n" * 9
    source = read(cli, write("LICENSE", text))
    assert (source["text"], source["warnings"]) == (text, [])


def test_a_guessed_encoding_is_a_warning_only_where_nothing_is_cited(server, model, write):
    path = write("story.txt", STORY.encode("cp1252"))
    server.script = lambda call: "on Monday"
    assert sourcewise.ask(path, "When did she leave?", model=model).warnings == []
    server.script = lambda call: "not found"
    assert "--encoding" in sourcewise.ask(path, "When did she leave?", model=model).warnings[0]


@pytest.mark.parametrize(
    "page",
    [
        "<p style='DISPLAY : none'>Old<p style='color:red;visibility:hidden'>Draft<p>Kept",
        "<style>/* x */ .note, #a { display: none !important }</style><p class=note>Old<p id=a>Draft<p>Kept",
        "<style>.tab{display:none} .tab.on{display:block}</style><p class=tab>Old<p class='tab on'>Kept",
        "<style>@media print{p{display:none}} p::after{display:none} p:?{display:none}</style><p>Kept",
        "<style>p{display:none} div:hover p{display:block}</style><div><p>Kept",
        "<style>.answer{display:none}</style><script src=faq.js></script><p class=answer>Kept",
        "<style>p{display:none} @media (min-width:9px){p{display:block}}</style><p>Kept",
    ],
)
def test_what_a_pages_styles_hide_is_left_out(write, page):
    assert sourcewise.open_source(write("a.html", page)).text == "Kept"
