"""A mail's attachments are read as files."""

import base64
import io
import zipfile
from email.message import EmailMessage

import docx
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outlook_files import attachment, forwarded, message, msg_bytes
from pdfs import lines, write_pdf

import sourcewise

BODY = "The rent is 900 euros. See the attachment."
AMENDMENT = "The rent is now 975 euros."
LOGO = b"\x89PNG\r\n\x1a\n" + bytes(2000)


def mail(*files, body=BODY):
    made = EmailMessage()
    made["Subject"] = "Rent"
    made.set_content(body)
    for name, content in files:
        made.add_attachment(content, maintype="application", subtype="octet-stream", filename=name)
    return made


def saved(file):
    buffer = io.BytesIO()
    file.save(buffer)
    return buffer.getvalue()


@pytest.fixture
def amendments(tmp_path):
    document = docx.Document()
    document.add_paragraph(AMENDMENT)
    return {
        "new.pdf": write_pdf(tmp_path / "new.pdf", lines("Cover."), lines(AMENDMENT)).read_bytes(),
        "new.docx": saved(document),
        "Änderung.txt": AMENDMENT.encode("utf-16"),
        "new.html": f"<p>{AMENDMENT}<p hidden>Draft".encode(),
    }


def as_eml(name, content):
    return mail((name, content)).as_bytes()


def as_msg(name, content):
    return msg_bytes(message("Rent", BODY, attachment(name, content)))


@pytest.mark.parametrize(("suffix", "make"), [("eml", as_eml), ("msg", as_msg)])
def test_an_attachment_follows_the_body_under_its_name(write, amendments, suffix, make):
    for name, content in amendments.items():
        source = sourcewise.open_source(write(f"{name}.{suffix}", make(name, content)))
        assert source.text.startswith(f"Subject: Rent\n\n{BODY}\n\nAttachment: {name}\n\n")
        assert source.text.endswith(AMENDMENT)
        assert source.warnings == ()


def test_evidence_from_an_attachment_has_true_offsets_and_its_page(server, model, write, amendments):
    server.script = lambda call: "975 euros"
    source = sourcewise.open_source(write("rent.eml", as_eml("new.pdf", amendments["new.pdf"])))
    answer = sourcewise.ask(source, "What is the rent now?", model=model)
    (cited,) = answer.evidence
    assert source.text[cited.start : cited.end] == cited.text == AMENDMENT
    assert (cited.attachment, cited.page, answer.warnings) == ("new.pdf", 2, [])


def test_sheets_are_read_as_text_without_hidden_ones(write):
    workbook = openpyxl.Workbook()
    workbook.active.title = "Rents"
    for row in (["Flat", "Rent"], ["A", 975], ["Total", 975]):
        workbook.active.append(row)
    workbook.create_sheet("Margins").append(["swordfish", 3])
    workbook["Margins"].sheet_state = "hidden"
    files = [("rents.xlsx", saved(workbook)), ("fees.csv", b"Fee;Amount\nKeys;20\n")]
    text = sourcewise.open_source(write("rent.eml", mail(*files).as_bytes())).text
    assert text.split("\n\n")[2:] == [
        *("Attachment: rents.xlsx", "Sheet: Rents", "Flat | Rent", "A | 975", "Total | 975"),
        *("Attachment: fees.csv", "Fee | Amount", "Keys | 20"),
    ]


def test_a_forwarded_mail_is_read_with_its_own_attachments(write):
    note = ("note.txt", AMENDMENT.encode())
    as_a_part = mail()
    as_a_part.add_attachment(mail(note))
    encoded = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n" + base64.encodebytes(as_eml(*note))
    forms = {
        "part.eml": as_a_part.as_bytes(),
        "encoded.eml": encoded,
        "file.eml": as_eml("old.eml", as_eml(*note)),
        "outlook.eml": as_eml("old.msg", as_msg(*note)),
        "embedded.msg": msg_bytes(message("Fwd", "See below.", forwarded("Rent", BODY, attachment(*note)))),
    }
    for name, content in forms.items():
        text = sourcewise.open_source(write(name, content)).text
        assert text.endswith(f"Forwarded message\n\nSubject: Rent\n\n{BODY}\n\nAttachment: note.txt\n\n{AMENDMENT}")


def test_an_attachment_that_is_shown_inline_is_read(write, amendments):
    made = mail()
    made.add_attachment(amendments["new.pdf"], "application", "pdf", disposition="inline", cid="<a@b>")
    assert AMENDMENT in sourcewise.open_source(write("rent.eml", made.as_bytes())).text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.pdf", b"%PDF-1.4"),
        ("old.rtf", b"{\\rtf1 Hi}"),
        ("receipt.png", LOGO),
        ("a.bin", bytes(99)),
        ("a.msg", b"x"),
    ],
)
def test_an_attachment_that_cannot_be_read_is_named_on_every_answer(server, model, write, name, content):
    server.script = lambda call: "975 euros"
    path = write("rent.eml", mail((name, content), ("new.txt", AMENDMENT.encode())).as_bytes())
    (warning,) = sourcewise.ask(path, "What is the rent?", model=model).warnings
    assert warning.startswith(f"rent.eml: An attachment was not read. {name} ")


def test_a_logo_and_a_signature_cost_nothing(write):
    made = mail()
    made.add_alternative(f'<p>{BODY}<img src="cid:logo">', subtype="html")
    made.get_body().add_related(LOGO, "image", "png", cid="<logo>", filename="image001.png")
    made.add_attachment(b"0\x82\0", "application", "pkcs7-signature", filename="smime.p7s")
    outlook = msg_bytes(message("Rent", BODY, attachment("image001.png", LOGO, "logo")))
    for path in (write("a.eml", made.as_bytes()), write("a.msg", outlook)):
        source = sourcewise.open_source(path)
        assert (source.text, source.warnings) == (f"Subject: Rent\n\n{BODY}", ())


@given(st.sampled_from(["../", "/", "..\\", "C:\\", "~/", "a" * 300]), st.text(max_size=9))
def test_an_attachments_name_is_never_a_path(write, tmp_path, start, end):
    path = write("in/rent.msg", as_msg(f"{start}{end}.txt", AMENDMENT.encode()))
    heading, text = sourcewise.open_source(path).text.split("\n\n")[2:]
    assert (heading.count("\n"), text) == (0, AMENDMENT)
    assert list(tmp_path.rglob("*.txt")) == []


def nested(depth):
    return as_eml("old.eml", nested(depth - 1)) if depth else mail().as_bytes()


def unpacking_to(size):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(size))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: nested(11), "10 mails inside one another"),
        (lambda: mail(*[("a.txt", b"Hi")] * 101).as_bytes(), "100 attachments"),
        (lambda: mail(*[("a.docx", unpacking_to(11 << 20))] * 20).as_bytes(), "200 MB unpacked"),
    ],
)
def test_a_mail_past_the_limits_is_refused_before_any_attachment_is_read(cli, write, home, make, limit):
    assert cli("inspect", write("big.eml", make())).refused(2, "big.eml", limit)
    assert not list(home.glob("imports/*"))


def test_a_damaged_outlook_file_is_refused(cli, write):
    assert cli("inspect", write("cut.msg", as_msg("a.txt", b"Hi")[:700])).refused(2, "cut.msg", "damaged")
