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
