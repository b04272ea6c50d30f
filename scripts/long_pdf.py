"""Reading a 3,000-page PDF: this checkout against release 0.2, in one run.

Usage: python scripts/long_pdf.py
"""

import os
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from release import RELEASE_0_2, ROOT, released_tree
from reportlab.pdfgen.canvas import Canvas

PAGES = 3000
WORDS = ["harbour", "the", "budget", "of", "1,204", "survey", "and", "berths", "will", "cover", "a", "dredging"]


def write_report(path: Path) -> None:
    """Write the PDF. Each page has a running header, prose, a ruled table and its number."""
    canvas = Canvas(str(path), pagesize=(612, 792))
    chance = random.Random(0)
    for page in range(1, PAGES + 1):
        canvas.setFont("Helvetica", 10)
        canvas.drawString(72, 760, "Harbour report")
        for line in range(36):
            canvas.drawString(72, 720 - 13 * line, " ".join(chance.choices(WORDS, k=13)))
        canvas.grid(list(range(70, 471, 100)), list(range(226, 113, -14)))
        for cell in range(32):
            canvas.drawString(76 + 100 * (cell % 4), 216 - 14 * (cell // 4), str(chance.randrange(10_000)))
        canvas.drawString(300, 30, str(page))
        canvas.showPage()
    canvas.save()


def seconds(name: str, tree: Path, pdf: Path) -> float:
    """Return the processor time that `inspect` takes in a fresh home, and print it with the peak of memory."""
    with TemporaryDirectory() as home:
        command = [sys.executable, "-m", "sourcewise", "inspect", str(pdf)]
        environment = {**os.environ, "SOURCEWISE_HOME": home, "PYTHONPATH": str(tree)}
        process = subprocess.Popen(command, cwd=tree, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed.")
    taken = usage.ru_utime + usage.ru_stime
    print(f"{name}: {taken:.1f} s, {usage.ru_maxrss >> 10} MB")
    return taken


if __name__ == "__main__":
    with released_tree(RELEASE_0_2) as released:
        report = released / "report.pdf"
        write_report(report)
        now = seconds("This checkout", ROOT, report)
        before = seconds("Release 0.2", released, report)
    print(f"This checkout takes {now / before:.2f} of the release's time")
