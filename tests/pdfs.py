"""Small PDFs, drawn line by line."""

from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

SCAN = object()


def lines(*texts, x=72, top=720):
    return [(x, top - 14 * at, text) for at, text in enumerate(texts)]


def write_pdf(path, *pages, labels=(), password=None, turned=False):
    """Each page is `SCAN`, or a list of (x, y, text) in the order in which it is drawn."""
    canvas = Canvas(str(path), pagesize=(612, 792), encrypt=password)
    for at, style in labels:
        canvas.addPageLabel(at, style=style, start=1)
    for page in pages:
        canvas.setFont("Helvetica", 10)
        if turned:
            canvas.translate(612, 0)
            canvas.rotate(90)
        if page is SCAN:
            canvas.drawImage(ImageReader(Image.new("L", (40, 40), 200)), 0, 0, 612, 792)
        for x, y, text in () if page is SCAN else page:
            canvas.drawString(x, y, text)
        canvas.showPage()
    canvas.save()
    return path


def write_mapped_pdf(path, first_code, *texts):
    """The font's map turns the letters a to f into the characters from this hexadecimal code on."""
    letters = f"1 begincodespacerange <00> <FF> endcodespacerange 1 beginbfrange <61> <66> <{first_code}> endbfrange"
    shown = " 0 -30 Td ".join(f"({text}) Tj" for text in texts)
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 400 300] /Contents 5 0 R /Resources << /Font << /F 4 0 R >> >> >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 6 0 R >>",
    ]
    for stream in (f"BT /F 12 Tf 72 200 Td {shown} ET", letters):
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    path.write_text(f"%PDF-1.4\n{body}trailer << /Root 1 0 R >>\n%%EOF")
    return path
