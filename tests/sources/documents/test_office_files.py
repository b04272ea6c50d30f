"""Word files, slides, mail, e-books and HTML."""

import os
import zipfile
from email.message import EmailMessage
from pathlib import Path

import docx
import pptx
import pytest
from conftest import CASES
from docx.oxml import parse_xml
from PIL import Image
from pptx.util import Inches

import sourcewise

SPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
)


def read(path):
    source = sourcewise.open_source(path)
    return source.text, list(source.warnings)


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def field(settings):
    marks = (
        f'<w:fldChar w:fldCharType="begin"><w:ffData>{settings}</w:ffData></w:fldChar>',
        '<w:fldChar w:fldCharType="end"/>',
    )
    return "".join(f"<w:r>{mark}</w:r>" for mark in marks)


def cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr><w:p>{run(text)}</w:p></w:tc>"


def table(*rows):
    return f"<w:tbl><w:tblGrid>{'<w:gridCol/>' * 3}</w:tblGrid>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"


@pytest.fixture
def word_file(tmp_path):
    def save(xml):
        document = docx.Document()
        block = xml if xml.startswith("<w:tbl") else f"<w:p>{xml}</w:p>"
        document.element.body.insert(0, parse_xml(f"<w:body {SPACES}>{block}</w:body>")[0])
        document.save(tmp_path / "own.docx")
        return tmp_path / "own.docx"

    return save


@pytest.fixture
def slides(tmp_path):
    deck = pptx.Presentation()
    for title in ("Agenda", "Budget", "Old plan", "Opening"):
        deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = title
    budget, hidden, opening = list(deck.slides)[1:]
    grid = budget.shapes.add_table(2, 2, 0, Inches(2), Inches(4), Inches(1)).table
    for at, text in enumerate(["Item", "Cost", "Hall", "900"]):
        grid.cell(*divmod(at, 2)).text = text
    budget.notes_slide.notes_text_frame.text = "Mention the deposit."
    hidden.element.set("show", "0")
    opening.shapes.add_textbox(0, Inches(2), Inches(4), Inches(1)).text = "The doors open at noon."
    deck.save(tmp_path / "deck.pptx")
    return tmp_path / "deck.pptx"


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("docx-symbol.docx", "Add 50 μg of the powder and store at −20 degrees."),
        ("docx-equation.docx", "receives 1/3 of"),
        ("docx-form-field.docx", "☐ Yes ☒ No"),
        ("docx-merged-down.docx", "Senior | 30 days | 26"),
        ("docx-late-row.docx", "Desk | 200 | 40\n\n| 200 | 40"),
        ("html-mathml.html", "takes 3/4 of"),
        ("html-form-state.html", "Room: Double\n\nGuest: Odile Varga"),
        ("eml-encoded.eml", "will cost 4,850 euros"),
        ("slides.pptx", "Launch is on 9 May"),
    ],
)
def test_a_known_hard_file_is_read_right(name, right):
    text, warnings = read(CASES / name)
    assert right in text
    assert not warnings


@pytest.mark.parametrize(
    ("xml", "right"),
    [
        (run("Keep it ") + '<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>' + run(" 5"), "Keep it ≤ 5"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run(" Paid"), "☑ Paid"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0A8"/></w:r>' + run(" Paid"), "☐ Paid"),
        (f"{run('Take ')}<m:oMath><m:f><m:num>{math(2)}</m:num><m:den>{math(5)}</m:den></m:f></m:oMath>", "Take 2/5"),
        (
            f"{run('Some ')}<m:oMath><m:sSup><m:e>{math(10)}</m:e><m:sup>{math(6)}</m:sup></m:sSup></m:oMath>",
            "Some 10^6",
        ),
        (f"{run('Side ')}<m:oMath><m:rad><m:deg/><m:e>{math(49)}</m:e></m:rad></m:oMath>", r"Side \sqrt{49}"),
        (field("<w:checkBox><w:checked/></w:checkBox>") + run(" Vegan"), "☒ Vegan"),
        (
            run("Size: ")
            + field('<w:ddList><w:result w:val="1"/><w:listEntry w:val="S"/><w:listEntry w:val="L"/></w:ddList>'),
            "Size: L",
        ),
        (f"<w:customXml>{run('Kept')}</w:customXml>", "Kept"),
        (
            run("Name:")
            + f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Type here')}</w:sdtContent></w:sdt>",
            "Name:",
        ),
        (run("Pay ") + f"<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins>{run(45)}</w:ins>", "Pay 45"),
        (
            table(
                cell("North", '<w:vMerge w:val="restart"/>') + cell("May") + cell(7),
                cell("", "<w:vMerge/>") + cell("June") + cell(9),
            ),
            "North | May | 7\n\nNorth | June | 9",
        ),
        (
            table(cell("a") + cell("b") + cell("c"), '<w:trPr><w:gridBefore w:val="2"/></w:trPr>' + cell(8)),
            "a | b | c\n\n|  | 8",
        ),
    ],
)
def test_word_keeps_symbols_formulas_fields_and_cells(word_file, xml, right):
    assert read(word_file(xml)) == (right, [])


def test_a_picture_in_a_word_file_is_reported(tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / "dot.png")
    document = docx.Document()
    document.add_paragraph("See the plan.")
    document.add_picture(str(tmp_path / "dot.png"))
    document.save(tmp_path / "plan.docx")
    assert read(tmp_path / "plan.docx") == ("See the plan.", ["Pictures and embedded files (1) were not read."])


def test_footnotes_follow_the_text(word_file, tmp_path):
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/footnotes"
    content = "application/vnd.openxmlformats-officedocument.wordprocessingml.footnotes+xml"
    additions = {
        b"</Types>": f'<Override PartName="/word/footnotes.xml" ContentType="{content}"/>',
        b"</Relationships>": f'<Relationship Id="notes" Type="{kind}" Target="footnotes.xml"/>',
    }
    plain = word_file(run("Pay 45") + '<w:r><w:footnoteReference w:id="2"/></w:r>')
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(tmp_path / "noted.docx", "w") as new:
        for name in old.namelist():
            data = old.read(name)
            for end, added in additions.items() if name.endswith(("Types].xml", "document.xml.rels")) else ():
                data = data.replace(end, added.encode() + end)
            new.writestr(name, data)
        note = f'<w:footnote w:id="2"><w:p>{run("Net of tax.")}</w:p></w:footnote>'
        new.writestr("word/footnotes.xml", f"<w:footnotes {SPACES}>{note}</w:footnotes>")
    assert read(tmp_path / "noted.docx")[0] == "Pay 45\n\nNet of tax."


def test_slides_keep_tables_and_notes_and_report_what_is_hidden(slides):
    text, warnings = read(slides)
    blocks = ["Agenda", "Budget", "Item | Cost", "Hall | 900", "Notes: Mention the deposit.", "Opening"]
    assert text.split("\n\n") == [*blocks, "The doors open at noon."]
    assert warnings == ["Hidden slides or shapes were left out (slide 3)."]


def test_evidence_names_the_slide(cli, server, slides):
    server.script = lambda call: "at noon"
    asked = ("ask", slides, "-q", "When do the doors open?", *server.flags)
    assert [item["slide"] for item in cli(*asked, "--json").json["evidence"]] == [4]
    assert "slide 4" in cli(*asked).out


@pytest.mark.parametrize("transfer", ["quoted-printable", "base64"])
@pytest.mark.parametrize(("subtype", "body"), [("plain", "Zoë owes 75 €."), ("html", "<p>Zo&euml; owes 75 €.</p>")])
def test_mail_is_decoded_and_its_attachments_are_named(write, transfer, subtype, body):
    mail = EmailMessage()
    mail["Subject"], mail["From"], mail["To"] = "Café bill", "a@example.org", "b@example.org"
    mail.set_content(body, subtype=subtype, charset="cp1252", cte=transfer)
    mail.add_attachment(b"%PDF-", maintype="application", subtype="pdf", filename="bill.pdf")
    text, (warning,) = read(write("bill.eml", mail.as_bytes()))
    assert text.startswith("Subject: Café bill")
    assert "Zoë owes 75 €." in text
    assert "bill.pdf" in warning


def test_an_outlook_mail_is_read():
    text, (warning,) = read(CASES / "outlook.msg")
    assert all(part in text for part in ("Roof quote", "To: Tenant", "will cost 4,850 € in all."))
    assert "plan.pdf" in warning


def test_an_e_book_is_read_in_the_order_of_its_spine(tmp_path):
    chapters = {
        "b": "It began in <i>March</i>.<a id='x'/>",
        "a": "It took <math><mfrac><mn>1</mn><mn>3</mn></mfrac></math> of it.",
    }
    items = "".join(f'<item id="{name}" href="{name}.xhtml" media-type="application/xhtml+xml"/>' for name in "ab")
    with zipfile.ZipFile(tmp_path / "book.epub", "w") as book:
        book.writestr("mimetype", "application/epub+zip")
        book.writestr(
            "META-INF/container.xml",
            '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
            '<rootfile full-path="book.opf"/></rootfiles></container>',
        )
        book.writestr(
            "book.opf",
            f'<package xmlns="http://www.idpf.org/2007/opf"><metadata/><manifest>{items}</manifest>'
            '<spine><itemref idref="b"/><itemref idref="a"/></spine></package>',
        )
        for name, text in chapters.items():
            book.writestr(f"{name}.xhtml", f"<html><head><title/></head><body><p>{text}</p></body></html>")
    assert read(tmp_path / "book.epub") == ("It began in March.\n\nIt took 1/3 of it.", [])


def test_an_open_document_text_is_read(tmp_path):
    from odfdo import Document, Paragraph

    document = Document("text")
    document.body.clear()
    document.body.append(Paragraph("The lease runs to 2031."))
    document.save(tmp_path / "lease.odt")
    assert read(tmp_path / "lease.odt") == ("The lease runs to 2031.", [])


@pytest.mark.parametrize(
    ("html", "right"),
    [
        ("<math><msup><mi>r</mi><mn>2</mn></msup></math>", "r^2"),
        ("<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></mfrac></math>", "(a+1)/2"),
        ("<math><msqrt><mn>81</mn></msqrt></math>", "√(81)"),
        ("<input type=radio checked> Tea <input type=radio> Milk", "☒ Tea ☐ Milk"),
        ("To <select><option>Oslo<option selected>Rome</select><input type=password value=x>", "To Rome"),
        ("<ol type=a><li>Pay</ol>", "a. Pay"),
        ("Now <del><math><mn>1</mn></math></del>2", "Now 2"),
        ("<table><tr><td>Wifi<td><img alt=Yes></table>", "Wifi | Yes"),
        ("Note: <textarea>Ring twice</textarea>", "Note: Ring twice"),
    ],
)
def test_html_keeps_formulas_and_the_state_of_forms(write, html, right):
    assert read(write("page.html", f"<p>{html}</p>")) == (right, [])


def test_a_conversion_is_kept_and_follows_the_content(word_file, monkeypatch):
    assert read(word_file(run("One.")))[0] == "One."
    path = word_file(run("Two."))
    assert read(path)[0] == "Two."
    monkeypatch.setattr("sourcewise.sources.documents.office.docling_backends.converted", None)
    assert read(path)[0] == "Two."


@pytest.mark.parametrize("suffix", ["docx", "pptx", "epub", "odt"])
@pytest.mark.parametrize(
    ("markup", "limit"),
    [
        ("<a>" * 300 + "</a>" * 300, "nested"),
        (" " * (51 << 20), "unpacks"),
        ('<a number-rows-repeated="999999"/>', "table"),
    ],
    ids=["deep", "large", "repeated"],
)
def test_an_archive_past_the_limits_is_refused(cli, tmp_path, suffix, markup, limit):
    with zipfile.ZipFile(tmp_path / f"big.{suffix}", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("part.xml", markup)
    assert cli("inspect", tmp_path / f"big.{suffix}").refused(2, f"{limit} past the limit")


def test_a_slide_keeps_its_marks_and_its_columns(tmp_path):
    deck = pptx.Presentation()
    holders = deck.slides.add_slide(deck.slide_layouts[4]).placeholders
    for holder, text in zip(holders, ["Cost $75", "Pros", "Cheap", "Cons", "Loud"], strict=True):
        holder.text = text
    for text, style in (("1", ("baseline", "30000")), ("90", ("strike", "sngStrike"))):
        added = holders[0].text_frame.paragraphs[0].add_run()
        added.text = text
        added.font._element.set(*style)
    deck.save(tmp_path / "deck.pptx")
    assert read(tmp_path / "deck.pptx")[0].split("\n\n") == ["Cost $75^1~~90~~", "Pros", "- Cheap", "Cons", "- Loud"]


def test_a_mail_keeps_its_date_its_richest_body_and_what_it_forwards(write):
    inner, mail = EmailMessage(), EmailMessage()
    inner["From"], mail["Date"] = "c@example.org", "Mon, 04 Mar 2024 23:30:00 -0800"
    inner.set_content("Agreed.")
    mail.set_content("View this in HTML.")
    mail.add_alternative("<p>It is $75<sup>1</sup></p>", subtype="html")
    mail.add_attachment(inner)
    blocks = [f"Date: {mail['Date']}", "It is $75^1", "Forwarded message", "From: c@example.org", "Agreed."]
    assert read(write("a.eml", mail.as_bytes())) == ("\n\n".join(blocks), [])


def test_a_mail_that_is_not_in_its_declared_encoding_says_so(cli, write):
    mail = write("a.eml", "Content-Type: text/plain; charset=utf-8\n\nZoë".encode("cp1252"))
    assert cli("inspect", mail).refused(2, "--encoding")
    assert sourcewise.open_source(mail, encoding="cp1252").text == "Zoë"


def test_shapes_start_no_other_program(word_file, write, monkeypatch, tmp_path):
    write("bin/soffice", f"#!/bin/sh\ntouch {tmp_path}/started\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")
    shape = 'xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape"'
    content = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
    box = f"<w:drawing><wps:wsp {shape}><wps:txbx>{content}</wps:txbx></wps:wsp></w:drawing>"
    assert read(word_file(f"<w:r>{box}</w:r>")) == ("Boxed", [])
    assert not Path("started").exists()
