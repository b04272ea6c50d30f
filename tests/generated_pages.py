"""Pages in the styles of filings, invoices, contracts and statistics, each with what it must be read as."""

import random
from dataclasses import dataclass, field
from itertools import pairwise

from reportlab.lib.utils import simpleSplit
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

NOUNS = ["harbour", "freight", "income", "lease", "survey", "berth", "cargo", "tax", "fuel", "repairs", "deposits"]
SMALL_WORDS = ["of", "and", "the", "for", "net", "from", "other", "on", "before"]
HEADERS = ["Units", "Unit price", "Amount", "Tax", "Net total", "Share", "Debit", "Credit", "Balance", "Change"]
STATES = ["Open", "Paid in full", "Late", "In dispute", "Void", "On hold"]
RULINGS = ["none", "grid", "three rules", "every row", "totals", "uprights", "bands", "boxes"]
WIDTH = 792
HEIGHT = 1000


@dataclass
class Page:
    """What is drawn, and what must be read."""

    chance: random.Random
    font: str
    size: float
    texts: list = field(default_factory=list)
    """(x, y, text), in the order of drawing."""
    lines: list = field(default_factory=list)
    shades: list = field(default_factory=list)
    boxes: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    """For each row: a part of its first cell, and all its other cells."""
    passages: list = field(default_factory=list)
    """Texts whose words must follow one another."""

    @classmethod
    def of(cls, seed):
        chance = random.Random(seed)
        return cls(chance, chance.choice(["Helvetica", "Times-Roman", "Courier"]), chance.choice([7, 8, 9, 10]))

    @property
    def leading(self):
        return 1.2 * self.size

    def width_of(self, text):
        return stringWidth(text, self.font, self.size)

    def phrase(self, count):
        words = [self.chance.choice(SMALL_WORDS if index % 2 else NOUNS) for index in range(count)]
        return " ".join(words).capitalize()

    def draw(self, canvas):
        canvas.setFillColorRGB(0.8, 0.93, 1)
        for shade in self.shades:
            canvas.rect(*shade, stroke=0, fill=1)
        canvas.setFillColorRGB(0, 0, 0)
        canvas.setLineWidth(0.5)
        for line in self.lines:
            canvas.line(*line)
        for box in self.boxes:
            canvas.rect(*box)
        canvas.setFont(self.font, self.size)
        for x, y, text in self.texts:
            canvas.drawString(x, y, text)

    def save(self, path, turns=0):
        canvas = Canvas(str(path), pagesize=(HEIGHT, WIDTH) if turns % 2 else (WIDTH, HEIGHT))
        canvas.translate(*[(0, 0), (HEIGHT, 0), (WIDTH, HEIGHT), (0, WIDTH)][turns])
        canvas.rotate(90 * turns)
        self.draw(canvas)
        canvas.save()
        return path


def add_prose(page, left, top, width, sentences):
    """Add a paragraph, ragged or justified, and return the height at which it ends and its text."""
    text = " ".join(f"{page.phrase(page.chance.randint(7, 15))}." for _ in range(sentences))
    lines = simpleSplit(text, page.font, page.size, width)
    is_justified = page.chance.random() < 0.5
    for line in lines:
        top -= page.leading
        words = line.split()
        if not is_justified or line is lines[-1]:
            page.texts.append((left, top, line))
            continue
        space = (width - sum(map(page.width_of, words))) / (len(words) - 1)
        x = left
        for word in words:
            page.texts.append((x, top, word))
            x += page.width_of(word) + space
    page.passages.append(text)
    return top - page.chance.choice([0.6, 1, 2]) * page.leading


class Table:
    """A table of labels and values, in a style drawn by chance."""

    def __init__(self, page, left, width, most_columns):
        chance = page.chance
        self.page = page
        self.ruling = chance.choice(RULINGS)
        self.padding = max(chance.choice([0.45, 0.7, 1.5]) * page.size, 1.1 * page.width_of(" "))
        self.space = chance.choice([0.05, 0.3, 0.8]) * page.size
        self.anchor = chance.choice([0, 0.5, 1])
        self.has_signs = chance.random() < 0.3
        self.has_leaders = self.ruling in ("none", "three rules", "uprights") and chance.random() < 0.3
        self.header_alignment = chance.choice([None, None, 0.5])
        self.kinds = chance.choices(["money", "money", "count", "percent", "state", "mark"], k=most_columns)
        self.kinds = ["money", *self.kinds[: chance.randint(0, most_columns - 1)]]
        chance.shuffle(self.kinds)
        self.headers = chance.sample(HEADERS, len(self.kinds))
        if set(self.kinds) == {"money"}:
            self.headers = [str(2031 - index) for index in range(len(self.kinds))]
        self.corner = chance.choice(["", "Item"])
        self.body = self._body()
        self.edges = self._edges(left, width)

    def _value(self, kind):
        chance = self.page.chance
        if kind == "money":
            amount = f"{chance.randrange(10 ** chance.randint(1, 7)):,}"
            return chance.choice([amount, amount, amount, f"({amount})", "—"])
        if kind == "count":
            return str(chance.randrange(10 ** chance.randint(1, 3)))
        if kind == "percent":
            return f"{chance.uniform(-20, 90):.1f}%"
        return chance.choice(STATES) if kind == "state" else "X"

    def _body(self):
        chance = self.page.chance
        emptiness = [chance.choice([0, 0, 0.3, 0.6, 1]) for _ in self.kinds]
        emptiness[self.kinds.index("money")] = 0
        body = []
        for index in range(chance.randint(2, 12)):
            values = [
                self._value(kind) * (chance.random() >= share)
                for kind, share in zip(self.kinds, emptiness, strict=True)
            ]
            if index and chance.random() < 0.12:
                body.append((f"{self.page.phrase(1)} group:", [""] * len(values)))
            body.append((self.page.phrase(chance.choice([1, 1, 3, 3, 5, 11])), values))
        return body

    def _edges(self, left, width):
        edges = [left + width]
        for index in reversed(range(len(self.kinds))):
            texts = [self.headers[index], *(f"$  {values[index]}" for _, values in self.body)]
            edges.insert(0, edges[0] - max(map(self.page.width_of, texts)) - 2 * self.padding)
        return [left, *edges]

    def _cell(self, column, y, text, alignment):
        room = self.edges[column + 1] - self.edges[column] - 2 * self.padding - self.page.width_of(text)
        return self.edges[column] + self.padding + alignment * room, y, text

    def _row(self, top, label, values, is_header, has_signs):
        """Return the row's texts by their columns, and its height."""
        page = self.page
        label_width = self.edges[1] - self.edges[0] - 2 * self.padding
        lines = simpleSplit(label, page.font, page.size, label_width) or [""]
        first = top - self.space / 2 - 0.9 * page.size
        texts = [(0, self._cell(0, first - index * page.leading, line, 0)) for index, line in enumerate(lines) if line]
        y = first - self.anchor * (len(lines) - 1) * page.leading
        dots = int((label_width - page.width_of(lines[-1])) / page.width_of(".")) - 2
        if self.has_leaders and not is_header and any(values) and dots > 5:
            texts.append((0, self._cell(0, first - (len(lines) - 1) * page.leading, "." * dots, 1)))
        read = []
        for column, (kind, value) in enumerate(zip(self.kinds, values, strict=True), 1):
            alignment = {"state": 0, "mark": 0.5}.get(kind, 1)
            if is_header and self.header_alignment:
                alignment = self.header_alignment
            is_signed = has_signs and value and kind == "money"
            if is_signed:
                texts.append((column, self._cell(column, y, "$", 0)))
            if value:
                texts.append((column, self._cell(column, y, value, alignment)))
            read.append(f"$ {value}" if is_signed else value)
        page.rows.append(
            (lines[round(self.anchor * (len(lines) - 1))] if len(lines) % 2 or self.anchor != 0.5 else label, read)
        )
        return texts, len(lines) * page.leading + self.space

    def add(self, top):
        """Add the table to its page, and return the height at which it ends."""
        page = self.page
        heights = [top]
        texts = []
        for index, (label, values) in enumerate([(self.corner, self.headers), *self.body]):
            has_signs = self.has_signs and index in (1, len(self.body))
            row, height = self._row(heights[-1], label, values, index == 0, has_signs)
            texts += row
            heights.append(heights[-1] - height)
        if page.chance.random() < 0.2:
            texts.sort(key=lambda text: text[0])
        page.texts += [text for _, text in texts]
        self._rule(heights)
        return heights[-1] - page.chance.choice([1, 2]) * page.leading

    def _rule(self, heights):
        page = self.page
        left = self.edges[0]
        right = self.edges[-1]
        level = {"grid": heights, "every row": heights, "three rules": [*heights[:2], heights[-1]]}
        page.lines += [(left, y, right, y) for y in level.get(self.ruling, [])]
        if self.ruling in ("grid", "uprights"):
            page.lines += [(x, heights[0], x, heights[-1]) for x in self.edges]
        for index, (top, bottom) in enumerate(pairwise(heights)):
            for column, (start, end) in enumerate(pairwise(self.edges)):
                if self.ruling == "boxes":
                    page.boxes.append((start, bottom, end - start, top - bottom))
                if self.ruling in ("bands", "totals") and column and index % 4 == 0:
                    page.lines.append((start + 2, bottom, end - 2, bottom))
                if self.ruling == "bands" and index % 2:
                    page.shades.append((start, bottom, end - start, top - bottom))


def report(seed):
    """Tables across the page, between paragraphs."""
    page = Page.of(seed)
    top = HEIGHT - 40
    for _ in range(2):
        if page.chance.random() < 0.8:
            top = add_prose(page, 40, top, 710, 3)
        else:
            top -= 2 * page.leading
        top = Table(page, 40, 710, 5).add(top)
    add_prose(page, 40, top, 710, 2)
    return page


def paper(seed):
    """Two columns of prose, with a table in one of them or across both."""
    page = Page.of(seed)
    gutter = page.chance.choice([1.3, 2, 3]) * page.size
    width = (710 - gutter) / 2
    place = page.chance.choice([0, 1, "above", "below"])
    top = HEIGHT - 40
    if place == "above":
        top = Table(page, 40, 710, 5).add(top)
    ends = []
    for column in range(2):
        left = 40 + column * (width + gutter)
        y = add_prose(page, left, top, width, page.chance.randint(4, 7))
        if place == column:
            y = Table(page, left, width, 2).add(y)
        ends.append(add_prose(page, left, y, width, page.chance.randint(4, 7)))
    if place == "below":
        Table(page, 40, 710, 5).add(min(ends) - page.leading)
    else:
        page.passages = [*page.passages[:1], " ".join(page.passages[1:3]), *page.passages[3:]]
    return page


def invoice(seed):
    """An address beside a summary, above a table of items."""
    page = Page.of(seed)
    chance = page.chance
    top = HEIGHT - 60
    address = ["Bill to:", "Orla Fenwick", "14 Quarry Lane", "Stowmarket", "Suffolk"][: chance.randint(3, 5)]
    page.texts += [(40, top - index * page.leading, line) for index, line in enumerate(address)]
    page.passages.append(" ".join(address))
    y = top + chance.choice([0, 0, 0.5, -0.4, 1]) * page.leading
    pitch = chance.choice([1, 1, 1.35]) * page.leading
    if chance.random() < 0.3:
        other = ["Ship to:", "Bram Visser", "2 Mill Yard", "Ipswich"]
        page.texts += [(400, y - index * pitch, line) for index, line in enumerate(other)]
        page.passages.append(" ".join(other))
    else:
        summary = [("Invoice number:", "55012"), ("Invoice date:", "4 May 2031"), ("Amount due:", "$218.40")]
        for index, (label, value) in enumerate(summary):
            page.texts += [(400, y - index * pitch, label), (750 - page.width_of(value), y - index * pitch, value)]
            page.rows.append((label, [value]))
    if chance.random() < 0.3:
        page.texts.sort(key=lambda text: -text[1])
    top = Table(page, 40, 710, 5).add(top - chance.choice([6, 7, 9]) * page.leading)
    add_prose(page, 40, top, 710, 1)
    return page


def contract(seed):
    """Terms beside what they mean, in cells that wrap."""
    page = Page.of(seed)
    chance = page.chance
    edges = chance.choice([[40, 200, 750], [40, 395, 750], [40, 160, 460, 750]])
    is_ruled = chance.random() < 0.6
    space = chance.choice([0.1, 0.5, 1.2] if is_ruled else [0.6, 1.2]) * page.leading
    heights = [add_prose(page, 40, HEIGHT - 40, 710, 3)]
    for _ in range(chance.randint(3, 6)):
        cells = []
        tallest = 1
        for left, right in pairwise(edges):
            cells.append(page.phrase(chance.randint(5, 31) if right - left > 200 else chance.randint(1, 5)))
            lines = simpleSplit(cells[-1], page.font, page.size, right - left - 16)
            first = heights[-1] - space / 2 - 0.9 * page.size
            page.texts += [(left + 8, first - index * page.leading, line) for index, line in enumerate(lines)]
            tallest = max(tallest, len(lines))
        page.rows.append((cells[0], cells[1:]))
        heights.append(heights[-1] - tallest * page.leading - space)
    if is_ruled:
        page.lines += [(40, y, 750, y) for y in heights]
    add_prose(page, 40, heights[-1] - page.leading, 710, 2)
    return page


STYLES = [report, paper, invoice, contract]


def misreadings(page, text):
    """Return what is wrong with a page's text."""
    faults = []
    drawn = sorted(word for _, _, line in page.texts for word in line.split() if word.strip("."))
    if sorted(text.replace("|", " ").split()) != drawn:
        faults.append("words are lost or doubled")
    lines = iter(text.splitlines())
    for label, values in page.rows:
        if not any(_is_the_row(line, label, values) for line in lines):
            faults.append(f"no row {label!r}, {values}")
            break
    flowing = " ".join(text.split())
    return faults + [f"no passage {passage!r}" for passage in page.passages if passage not in flowing]


def _is_the_row(line, label, values):
    first, *cells = (cell.strip() for cell in line.split("|"))
    return label in first and cells + [""] * (len(values) - len(cells)) == values
