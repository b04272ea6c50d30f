"""What `interfaces.py` times: generated inputs of two sizes, and each feature's use of them."""

import csv
import random
import sqlite3
import string
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

QUESTION = "Who directed Film 7, and what was sold in Zircon?"
"""One wording serves every kind of source, since the model is scripted."""
QUERY = "SELECT 'Sold ' || sum(quantity) FROM sales WHERE city = 'Zircon'"
SOLD = "Sold 42"
DIRECTOR = "Ada Quill"
FACT = f"Film 7 was directed by {DIRECTOR}, who lives in Zircon."
FIELDS = ["supplier=the company that supplies", "fee:number=the monthly fee", "start:date=when the service starts"]
COLUMNS = ("id", "customer", "city", "day", "quantity", "amount")
WORDS = "the a of and in to was river stone cloud field horse bread night road wind fire house tree rain boat hill"
ROWS_IN_A_SMALL_FILE = 30
FILMS_FOR_QUESTIONS = 2000


def sales(rows: int, seed: int = 0, *, has_doubtful_dates: bool = False) -> Iterator[tuple[Any, ...]]:
    """Yield rows of sales. A doubtful date could have its day or its month first."""
    chance = random.Random(seed)
    yield 0, "Customer 0", "Zircon", "01/02/2020" if has_doubtful_dates else "2020-02-01", 42, 10.5
    for row in range(1, rows):
        year = chance.randrange(2010, 2025)
        month = chance.randrange(1, 13)
        day = chance.randrange(1, 13)
        date = f"{day:02}/{month:02}/{year}" if has_doubtful_dates else f"{year}-{month:02}-{day:02}"
        customer = f"Customer {chance.randrange(rows)}"
        yield row, customer, f"City {chance.randrange(20)}", date, chance.randrange(50), chance.randrange(10**6) / 100


def write_csv(path: Path, header: Any, rows: Any) -> Path:
    """Write a CSV file, and return its path."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)
    return path


def table(folder: Path, rows: int) -> Path:
    """Write a table of sales."""
    return write_csv(folder / "sales.csv", COLUMNS, sales(rows))


def doubtful_table(folder: Path, rows: int) -> Path:
    """Write a table of sales whose dates have two readings."""
    return write_csv(folder / "sales.csv", COLUMNS, sales(rows, has_doubtful_dates=True))


def wide_table(folder: Path, width: int) -> Path:
    """Write 200 sales, with further columns up to this width."""
    further = range(width - len(COLUMNS))
    rows = []
    for row in sales(200):
        rows.append([*row, *(f"item{row[0]}x{column}" if column % 2 else row[4] + column for column in further)])
    return write_csv(folder / "sales.csv", [*COLUMNS, *(f"field_{column}" for column in further)], rows)


def tables(folder: Path, files: int) -> Path:
    """Fill the folder with small tables."""
    table(folder, ROWS_IN_A_SMALL_FILE)
    for number in range(1, files):
        write_csv(folder / f"branch_{number}.csv", COLUMNS, sales(ROWS_IN_A_SMALL_FILE, number))
    return folder


def database(folder: Path, rows: int) -> Path:
    """Write a SQLite database of sales and their customers."""
    path = folder / "shop.sqlite"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE customers (name TEXT PRIMARY KEY, age INTEGER)")
        connection.execute(
            "CREATE TABLE sales (id INTEGER PRIMARY KEY, customer TEXT REFERENCES customers, city TEXT, day DATE, "
            "quantity INTEGER, amount REAL)"
        )
        customers = ((f"Customer {number}", 20 + number % 60) for number in range(rows))
        connection.executemany("INSERT INTO customers VALUES (?, ?)", customers)
        connection.executemany("INSERT INTO sales VALUES (?, ?, ?, ?, ?, ?)", sales(rows))
    return path


def director_of(film: int) -> str:
    """Return the name of a film's director."""
    return DIRECTOR if film == 7 else f"Director {film // 3}"


def graph(folder: Path, triples: int) -> Path:
    """Write a graph of films, with four facts on each."""
    chance = random.Random(0)
    films = triples // 4
    path = folder / "films.txt"
    with path.open("w") as file:
        for film in range(films):
            file.write(f"Film {film}|directed_by|{director_of(film)}\n")
            file.write(f"Film {film}|release_year|{chance.randrange(1950, 2020)}\n")
            for _ in range(2):
                file.write(f"Film {film}|starred|Actor {chance.randrange(films)}\n")
    return path


def labelled_questions(folder: Path, count: int) -> Path:
    """Write a graph, and so many questions on it in each split. Every one is worded differently."""
    graph(folder, 4 * max(FILMS_FOR_QUESTIONS, 2 * count))
    chance = random.Random(0)
    rows = []
    for film in range(2 * count):
        opening = " ".join(chance.sample(WORDS.split(), 4))
        split = "train" if film < count else "test"
        rows.append((split, f"{opening}: who directed Film {film}?", director_of(film), "films.txt"))
    return write_csv(folder / "questions.csv", ("split", "question", "answer", "source"), rows)


def sentence(chance: random.Random) -> str:
    """Return nine random words and a year. One word is made up, so that a search can find the sentence."""
    words = [*chance.choices(WORDS.split(), k=7), "".join(chance.choices(string.ascii_lowercase, k=5))]
    return f"{' '.join(words).capitalize()} in {chance.randrange(1000, 9999)}."


def document(folder: Path, words: int) -> Path:
    """Write a text with one fact in its middle."""
    chance = random.Random(0)
    paragraphs = []
    for _ in range(words // 50):
        paragraphs.append(" ".join(sentence(chance) for _ in range(5)))
    paragraphs.insert(len(paragraphs) // 2, FACT)
    path = folder / "story.md"
    path.write_text("\n\n".join(paragraphs))
    return path


def pdf(folder: Path, pages: int) -> Path:
    """Write a report. Each page has a running header, prose, a ruled table and its number."""
    from reportlab.pdfgen.canvas import Canvas

    chance = random.Random(0)
    path = folder / "report.pdf"
    canvas = Canvas(str(path), pagesize=(612, 792))
    for page in range(1, pages + 1):
        canvas.setFont("Helvetica", 10)
        canvas.drawString(72, 760, "Harbour report")
        for line in range(36):
            canvas.drawString(72, 720 - 13 * line, sentence(chance))
        canvas.grid(list(range(70, 471, 100)), list(range(226, 113, -14)))
        for cell in range(32):
            canvas.drawString(76 + 100 * (cell % 4), 216 - 14 * (cell // 4), str(chance.randrange(10_000)))
        canvas.drawString(300, 30, str(page))
        canvas.showPage()
    canvas.save()
    return path


def contracts(folder: Path, files: int) -> Path:
    """Fill the folder with contracts of about 300 words."""
    chance = random.Random(0)
    for number in range(files):
        terms = f"Supplier{number} supplies the service for $1,200 a month, from 1 March 2025."
        clauses = [f"{sentence(chance)} {sentence(chance)}" for _ in range(14)]
        (folder / f"{number:05}.txt").write_text("\n\n".join([terms, *clauses]))
    return folder


class Input(NamedTuple):
    """A generated source: `write` puts one of so many `unit`s in a folder, and returns its path."""

    write: Callable[[Path, int], Path]
    unit: str
    small: int
    large: int


NOTHING = Input(lambda folder, _: folder, "", 0, 0)
TABLE = Input(table, "rows", 30, 100_000)
DATABASE = Input(database, "rows", 30, 100_000)
DOCUMENT = Input(document, "words", 500, 200_000)
BOOK = Input(document, "words", 8000, 50_000)
GRAPH = Input(graph, "triples", 100, 100_000)
FOLDER = Input(tables, "files", 10, 1000)


@dataclass(frozen=True)
class Task:
    """A feature on one kind of input, and how each interface that offers it is called."""

    name: str
    input: Input
    expected: str
    """A pattern that every right result matches."""
    command: tuple[str, ...]
    call: str = ""
    """The same in Python, as an expression of `source`, `question` and `model`."""
    tool: Callable[[str], tuple[str, dict[str, Any]]] | None = None
    """Gives the MCP tool for a question, and its arguments."""
    flags: tuple[str, ...] = ()
    interfaces: tuple[str, ...] = ("command", "python")
    uses_a_model: bool = True
    is_repeated: bool = False
    runs_on_release_0_2: bool = True


def asking(kind: str, source: Input, expected: str, program: str = "auto", **settings: str) -> Task:
    """Return the task of answering a question, which every interface offers."""
    flags = ["--program", program]
    for name, value in settings.items():
        flags += ["--set", f"{name}={value}"]
    return Task(
        f"ask/{kind}",
        source,
        expected,
        command=("ask", "{source}", "-q", "{question}"),
        call=f"sourcewise.ask(source, question, model=model, program={program!r}, settings={settings}).answer",
        tool=lambda question: ("ask", {"question": question}),
        flags=tuple(flags),
        interfaces=("command", "python", "http", "page", "mcp"),
        is_repeated=True,
    )


def inspecting(kind: str, source: Input) -> Task:
    """Return the task of reading a source, with no model."""
    return Task(
        f"inspect/{kind}",
        source,
        "kind|: a ",
        command=("inspect", "{source}"),
        call="sourcewise.open_source(source).describe()",
        uses_a_model=False,
        is_repeated=True,
    )


def drawing(kind: str, source: Input) -> Task:
    """Return the task of drawing the usual number of questions from a source."""
    return Task(
        f"questions/{kind}",
        source,
        "Drew [1-9]",
        command=("questions", "{source}", "--out", "drawn.csv"),
        call="sourcewise.draw_questions(source, model=model).notes",
    )


def only_as_a_command(task: Task) -> Task:
    """Leave out the other interfaces, where they would only repeat the same long work."""
    return replace(task, interfaces=("command",))


def starting(flag: str) -> Task:
    """Return the task of a command that only prints."""
    return only_as_a_command(Task(flag.strip("-"), NOTHING, "sourcewise", (flag,), uses_a_model=False))


TASKS = (
    starting("--version"),
    starting("--help"),
    asking("table", TABLE, SOLD),
    asking("database", DATABASE, SOLD),
    asking("document", DOCUMENT, DIRECTOR, search="bm25"),
    asking("graph", GRAPH, DIRECTOR),
    only_as_a_command(asking("folder", FOLDER, SOLD)),
    only_as_a_command(asking("wide", Input(wide_table, "columns", 150, 1500), SOLD)),
    # The search models of release 0.2 need another major version of `tokenizers`.
    replace(only_as_a_command(asking("indexed", BOOK, DIRECTOR, "retrieve")), runs_on_release_0_2=False),
    only_as_a_command(asking("gisted", Input(document, "words", 8000, 200_000), "Steps:", "readagent", search="bm25")),
    inspecting("table", TABLE),
    only_as_a_command(inspecting("doubtful", Input(doubtful_table, "rows", 30, 100_000))),
    only_as_a_command(inspecting("graph", GRAPH)),
    only_as_a_command(inspecting("pdf", Input(pdf, "pages", 3, 300))),
    only_as_a_command(inspecting("folder", FOLDER)),
    drawing("table", TABLE),
    only_as_a_command(drawing("database", DATABASE._replace(large=10_000))),
    only_as_a_command(drawing("document", DOCUMENT)),
    only_as_a_command(drawing("graph", GRAPH)),
    Task(
        "extract",
        Input(contracts, "files", 10, 500),
        "Supplier9",
        command=("extract", "{source}", *(f"--field={field}" for field in FIELDS)),
        call=f"sourcewise.extract(source, {FIELDS}, model=model).values",
        tool=lambda _: ("extract", {"fields": FIELDS}),
        interfaces=("command", "python", "mcp"),
        runs_on_release_0_2=False,
    ),
    Task(
        "ask/each-file",
        Input(contracts, "files", 10, 500),
        r"Read [\d,]+ files",
        command=("ask", "{source}", "-q", "What is the highest fee?"),
        interfaces=("command",),
        runs_on_release_0_2=False,
    ),
    Task(
        "eval",
        Input(labelled_questions, "questions", 10, 300),
        r"100(\.0)?%",
        command=("eval", "{source}"),
        call="format(sourcewise.evaluate('auto', source, model=model).score, '.0%')",
    ),
    Task(
        "compile",
        Input(labelled_questions, "questions", 20, 2000),
        "structgpt",
        command=("compile", "{source}", "--program", "structgpt", "--optimizer", "labels", "--out", "structgpt.json"),
        call="sourcewise.compile('structgpt', source, optimizer='labels', model=model).name",
    ),
)
