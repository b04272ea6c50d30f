"""Flags that several commands share."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, is_dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import sourcewise
from sourcewise.cli.printing import show_estimate
from sourcewise.core.errors import InputError

Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Track = Annotated[bool, Option(help="Record the run in MLflow.")]
Sources = Annotated[list[str], Argument(metavar="SOURCE...", help="Files, folders, or a database URL.")]
Metrics = Annotated[
    list[str] | None, Option("--metric", help="The main metric, or MODULE:FUNCTION; repeat it for more.")
]
Columns = Annotated[list[str] | None, Option(metavar="OURS=YOURS", help="Map a column, as in question=Prompt.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the questions over this Ray cluster.")]
Glossary = Annotated[str | None, Option(metavar="FILE", help="Your own definitions and rules, as text.")]
Count = Annotated[
    int | None,
    Option(help="How many questions to draw. Default: 400 of a graph, 240 a database, 40 a table, 30 a text."),
]
RunName = Annotated[str | None, Option(help="A name for the run, which `compare` accepts.")]


def pairs(given: list[str] | None, flag: str) -> dict[str, str]:
    if bare := [each for each in given or () if "=" not in each]:
        raise InputError(f"{flag} takes KEY=VALUE, not {bare[0]!r}.")
    return {key.strip(): value.strip() for key, _, value in (each.partition("=") for each in given or ())}


def read_glossary(file: str) -> tuple[str, list[Path]]:
    """Its text, and the files that were read."""
    from sourcewise.sources.documents.document import Document

    read = sourcewise.open_source(file, kind="document")
    if not isinstance(read, Document):
        raise InputError(f"--glossary takes one file of text, which {file} is not.")
    return read.text.strip(), list(read.paths)


@dataclass
class ProgramFlags:
    program: Annotated[
        str, Option(help="auto, direct, retrieve, pearl, readagent, structgpt, mixed, or FILE.json.")
    ] = "auto"
    set: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Change a setting of the program.")] = None
    glossary: Glossary = None

    def load(self) -> Any:
        settings = pairs(self.set, "--set")
        if self.glossary is None:
            return sourcewise.load_program(self.program, **settings)
        text, files = read_glossary(self.glossary)
        program = sourcewise.load_program(self.program, **{**settings, "glossary": text})
        program.inputs = files
        return program


@dataclass
class ModelFlags:
    model: Annotated[
        str | None,
        Option(help="A DSPy model name, or local/REPOSITORY. Default: SOURCEWISE_MODEL, else the embedded one."),
    ] = None
    base_url: Annotated[str | None, Option(help="An OpenAI-compatible server; its key is OPENAI_API_KEY.")] = None
    context_window: Annotated[int | None, Option(help="The model's window in tokens.")] = None
    reply_tokens: Annotated[int | None, Option(help="Room for each reply in tokens, thinking included.")] = None
    engine: Annotated[str, Option(help="What runs a local/ model: auto, openvino or llama.cpp.")] = "auto"
    teacher: Annotated[str | None, Option(help="A stronger model, to compile with or to rate answers.")] = None
    embedder: Annotated[str | None, Option(help="The model that embeds documents for search.")] = None
    threads: Annotated[
        int | None, Option(help="Questions, or pages, at once. Default: 4; 8 on OpenVINO, 1 on llama.cpp.")
    ] = None
    max_calls: Annotated[int | None, Option(help="Stop before sending more calls than this; progress is kept.")] = None
    timeout: Annotated[float, Option(help="Seconds to wait for a server's reply.")] = 600
    cache: Annotated[bool, Option(help="Replay finished calls instead of paying again.")] = True
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate calls, tokens and price; send nothing.")] = False

    def call(self, function: Callable[..., Any], *arguments: Any, as_json: bool, **options: Any) -> Any:
        """Call a library function with these models. A dry run prints its estimate, and ends the command."""
        options |= {"model": self.student, "threads": self.threads}
        if "teacher" in inspect.signature(function).parameters:
            options["teacher"] = self.teacher_model()
        if self.dry_run:
            show_estimate(sourcewise.estimate(function, *arguments, **options), as_json=as_json)
            raise Exit
        with self._embedding():
            return function(*arguments, **options)

    @contextmanager
    def _embedding(self) -> Iterator[None]:
        import dspy

        from sourcewise.lm.embedders import connect_embedder

        with dspy.context(embedder=connect_embedder(self.embedder, self.base_url) if self.embedder else None):
            yield

    @cached_property
    def student(self) -> Any:
        return self._connect(self.model, self.base_url, self.context_window)

    def teacher_model(self) -> Any:
        """The teacher is on the same server as the student, unless its name says where it runs."""
        if not self.teacher:
            return None
        elsewhere = self.teacher.startswith(("local/", "anthropic/", "gemini/"))
        url = None if elsewhere else self.base_url
        return self._connect(self.teacher, url, self.context_window if url else None)

    @cached_property
    def _budget(self) -> Any:
        from sourcewise.lm.budget import Budget

        return Budget(self.max_calls)

    def _connect(self, name: str | None, url: str | None, window: int | None) -> Any:
        return sourcewise.connect(
            name,
            base_url=url,
            context_window=window,
            max_calls=self._budget,
            cache=self.cache,
            timeout=self.timeout,
            engine=self.engine,
            reply_tokens=self.reply_tokens,
        )


@dataclass
class ReadFlags:
    kind: Annotated[str | None, Option(help="Read sources as a document, table, database or graph.")] = None
    encoding: Annotated[str | None, Option(help="The encoding of text files, such as cp1252.")] = None
    separator: Annotated[str | None, Option(help="The character between fields, or `tab`.")] = None
    sheet: Annotated[str | None, Option(help="Read only this sheet of a workbook.")] = None
    header_row: Annotated[int | None, Option(help="The row of a table's header, from 1; 0 if it has none.")] = None
    decimal: Annotated[str | None, Option(help="A table's decimal mark: point or comma.")] = None
    date_order: Annotated[str | None, Option(help="How a table writes dates: dmy or mdy.")] = None
    totals: Annotated[
        str | None,
        Option(help="A table's totals: keep them as rows, drop the doubtful ones too, or only those checked."),
    ] = None
    blanks: Annotated[str | None, Option(help="Blanks under a table's label: fill or keep.")] = None
    serials: Annotated[str | None, Option(help="Numbers such as 44269 in a column of events: dates or numbers.")] = None
    century: Annotated[str | None, Option(help="Where a table's two-digit years start: 1900 or 2000.")] = None
    dotted: Annotated[str | None, Option(help="Cells such as 1.1 and 1.10: versions or numbers.")] = None
    sentinels: Annotated[str | None, Option(help="Cells such as -999: missing or numbers.")] = None
    names: Annotated[str | None, Option(metavar="FILE", help="For a graph of ids: each id and its name.")] = None
    sql_timeout: Annotated[float | None, Option(help="Seconds that a query may run. Default: 10.")] = None

    def open(self, sources: list[str]) -> list[Any]:
        from sourcewise.sources.opening import open_sources

        return open_sources(sources, **asdict(self))


@dataclass
class DataFlags:
    data: Annotated[
        list[str] | None, Argument(metavar="DATA...", help="Question files, or NAME:FOLDER for a benchmark.")
    ] = None
    source: Annotated[list[str] | None, Option(help="The source of questions that name none.")] = None
    limit: Annotated[int | None, Option(help="Use a seeded sample of this many questions.")] = None
    seed: Annotated[int, Option(help="The seed of the sample.")] = 0
    only: Annotated[str | None, Option(metavar="NAME", help="Keep these sources' questions: a,b.")] = None
    per_source: Annotated[int | None, Option(help="Sample this many questions from each source.")] = None
    resplit: Annotated[bool, Option("--resplit", help="Divide a set that has one split into train and test.")] = False
    column: Columns = None

    def load(self, reading: ReadFlags) -> Any:
        if not self.data:
            raise InputError(
                "Name DATA: a question file, or NAME:FOLDER for a benchmark. With no questions of your own, "
                "`questions SOURCE` writes such a file, and `compile --source SOURCE` needs none."
            )
        return sourcewise.load_dataset(
            self.data if self.data[1:] else self.data[0],
            source=self.source or (),
            resplit=self.resplit,
            columns=pairs(self.column, "--column"),
            **asdict(reading),
        )

    @property
    def sample(self) -> dict[str, Any]:
        return {"limit": self.limit, "seed": self.seed, "only": self.only, "per_source": self.per_source}


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no groups of options, so spread each dataclass parameter into its fields and gather them again."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    spread = [member for name, each in own.items() for member in members.get(name, {name: each}).values()]

    @wraps(command)
    def gathered(**values: Any) -> None:
        built = {name: group(**{field: values.pop(field) for field in members[name]}) for name, group in groups.items()}
        command(**built, **values)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in spread])
    vars(gathered)["__signature__"] = signature
    gathered.__annotations__ = {each.name: each.annotation for each in spread}
    return gathered
