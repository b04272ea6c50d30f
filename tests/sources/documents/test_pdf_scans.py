"""Scans and pictures of pages are read by OCR: once, with their rows, and only where there is no text to read."""

import subprocess
import sys

import pypdfium2
import pytest
from pdfs import write_mapped_pdf
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

import sourcewise
from sourcewise.sources.documents.pdf import ocr, scans

ROWS = [
    ("Item", "Discount", "Price", "Amount"),
    ("Desk lamp", "", "24.50", "49.00"),
    ("Cable tray", "5%", "8.20", "23.37"),
    ("Floor mat", "", "31.00", "31.00"),
]
TABLE = "\n".join(map(" | ".join, ROWS))


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    """These pages have large print, so that fewer pixels do."""
    monkeypatch.setattr(scans, "LONGEST_SIDE", 800)


@pytest.fixture
def recognised(monkeypatch):
    """The pictures that OCR is run on."""
    pictures = []
    recognise = ocr.recognise

    def counted(picture):
        pictures.append(picture)
        return recognise(picture)

    monkeypatch.setattr(ocr, "recognise", counted)
    return pictures


@pytest.fixture
def scan(tmp_path):
    """A picture of a page with a table."""
    canvas = Canvas(str(tmp_path / "printed.pdf"), pagesize=(400, 300))
    for index, row in enumerate(ROWS):
        for x, text in zip((30, 140, 230, 310), row, strict=True):
            canvas.drawString(x, 220 - 18 * index, text)
    canvas.save()
    return pypdfium2.PdfDocument(tmp_path / "printed.pdf")[0].render(scale=3).to_pil().convert("L")


def write_pages(path, *pages):
    """Each page is a picture that fills it, or None; and a text near its top."""
    canvas = Canvas(str(path))
    for picture, text in pages:
        width, height = (side / 3 for side in picture.size) if picture else (400, 300)
        canvas.setPageSize((width, height))
        if picture:
            canvas.drawImage(ImageReader(picture), 0, 0, width, height)
        canvas.setFont("Helvetica", 8)
        canvas.drawString(10, height - 20, text)
        canvas.showPage()
    canvas.save()
    return path


@pytest.mark.parametrize("angle", [1.5, 89, 180])
def test_a_scanned_table_keeps_its_rows_however_it_lay(cli, tmp_path, scan, angle):
    turned = scan.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    result = cli("inspect", write_pages(tmp_path / "scan.pdf", (turned, "")), "--dump", "--json")
    (source,) = result.json["sources"]
    assert (source["text"].strip(), source["ocr_pages"], source["warnings"], result.err) == (TABLE, [1], [], "")


def test_a_stamped_scan_among_text_pages_is_read_once(cli, tmp_path, scan, recognised):
    stamp = "Case 4 of 2031, filed with the clerk of the harbour court on the ninth of May at noon"
    blank = Image.new("L", scan.size, 250)
    path = write_pages(tmp_path / "a.pdf", (None, "The order follows."), (scan, stamp), (blank, ""))
    document = sourcewise.open_source(path)
    assert TABLE in document.text
    assert document.text.count("harbour court") == 1
    assert not document.describe()["warnings"]
    assert "Page 2: read by OCR" in cli("inspect", path).out
    assert TABLE in sourcewise.open_source(write_pages(tmp_path / "b.pdf", (scan, stamp))).text
    assert len(recognised) == 1


def test_a_damaged_record_of_a_scan_is_made_again(tmp_path, scan):
    sourcewise.open_source(write_pages(tmp_path / "a.pdf", (scan, "")))
    (record,) = tmp_path.glob("home/imports/*.ocr")
    record.write_text("{")
    assert TABLE in sourcewise.open_source(write_pages(tmp_path / "b.pdf", (None, "A cover."), (scan, ""))).text


def test_a_cover_and_a_logo_are_not_read_and_nothing_of_ocr_is_loaded(tmp_path, scan):
    canvas = Canvas(str(tmp_path / "report.pdf"), pagesize=(612, 792))
    canvas.drawImage(ImageReader(Image.radial_gradient("L")), 0, 0, 612, 792)
    canvas.drawString(72, 400, "Annual report")
    canvas.showPage()
    canvas.drawImage(ImageReader(scan), 450, 700, 100, 75)
    canvas.drawString(72, 600, "Trade was good.")
    canvas.save()
    program = "import sourcewise, sys; print(sourcewise.open_source(sys.argv[1]).text, 'rapidocr' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", program, tmp_path / "report.pdf"], capture_output=True, text=True)
    assert result.stdout.split() == ["Annual", "report", "Trade", "was", "good.", "False"]


def test_a_font_that_names_no_letters_is_read_from_its_shapes(tmp_path):
    source = sourcewise.open_source(write_mapped_pdf(tmp_path / "a.pdf", "E010", "A faded cabbage", "42 beaded bags"))
    assert (source.text.split(), source.describe()["warnings"]) == (
        ["A", "faded", "cabbage", "42", "beaded", "bags"],
        [],
    )


@pytest.mark.parametrize("name", ["page.png", "page.jpg", "page.tiff"])
def test_a_picture_that_is_named_as_a_source_is_read(tmp_path, scan, name):
    scan.save(tmp_path / name)
    assert sourcewise.open_source(tmp_path / name).text.strip() == TABLE


def test_past_a_limit_nothing_is_read(cli, tmp_path, recognised, monkeypatch):
    dot = Image.new("L", (3, 3))
    many = write_pages(tmp_path / "many.pdf", *[(dot, "")] * (scans.MOST_SCANNED_PAGES + 1))
    assert cli("inspect", many).refused(2, "501 pages that need OCR", "Divide it")
    monkeypatch.setattr(scans, "MOST_PIXELS", 10_000)
    large = Image.new("L", (200, 100))
    assert cli("inspect", write_pages(tmp_path / "large.pdf", (dot, ""), (large, ""))).refused(
        2, "Page 2", "200 by 100"
    )
    large.save(tmp_path / "large.png")
    assert cli("inspect", tmp_path / "large.png").refused(2, "200 by 100")
    assert not recognised


def test_a_damaged_picture_is_refused(cli, tmp_path, scan, write):
    scan.save(tmp_path / "whole.png")
    assert cli("inspect", write("cut.png", (tmp_path / "whole.png").read_bytes()[:300])).refused(2, "damaged picture")


def test_a_tiff_gives_all_its_pages(tmp_path, scan):
    blank = Image.new("L", scan.size, 255)
    blank.save(tmp_path / "fax.tiff", save_all=True, append_images=[scan])
    document = sourcewise.open_source(tmp_path / "fax.tiff")
    assert (document.text.strip(), len(document.pages), document.describe()["warnings"]) == (TABLE, 2, [])
