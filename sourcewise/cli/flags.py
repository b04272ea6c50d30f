"""Flags that several commands share. A command takes a whole group as one parameter."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import sourcewise
from sourcewise.cli import panels
from sourcewise.cli.runs import show_estimate
from sourcewise.core.errors import InputError
from sourcewise.core.secrets import OPENAI_KEY

if TYPE_CHECKING:
    from sourcewise.programs.base import Program
    from sourcewise.questions.question_set import QuestionSet

ModelOption = partial(Option, rich_help_panel=panels.MODEL)
ReadOption = partial(Option, rich_help_panel=panels.READING)
SampleOption = partial(Option, rich_help_panel=panels.SAMPLING)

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
DryRun = Annotated[bool, Option("--dry-run", help="Estimate calls, tokens and price; send nothing.")]

OWN_SERVERS = ("local/", "anthropic/", "gemini/")
"""How the names of models start that never run at --base-url."""
PROVIDERS = (
    *OWN_SERVERS,
    *("openai/", "azure/", "bedrock/", "vertex_ai/", "openrouter/", "ollama/", "ollama_chat/"),
    *("deepseek/", "fireworks_ai/", "groq/", "mistral/", "together_ai/", "xai/"),
)
"""How the names of second models start that run at their own provider. Any other may be a name on a server."""
STUDENT_KEY = "SOURCEWISE_STUDENT_API_KEY"
TEACHER_KEY = "SOURCEWISE_TEACHER_API_KEY"


def pairs(given: list[str] | None, flag: str) -> dict[str, str]:
    """Parse the values of a repeated KEY=VALUE flag."""
    parsed = {}
    for text in given or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{flag} takes KEY=VALUE, not {text!r}.")
        parsed[key.strip()] = value.strip()
    return parsed


def read_glossary(file: str) -> tuple[str, list[Path]]:
    """Return the text that --glossary names, and the files that were read for it."""
    from sourcewise.sources.documents.document import Document

    document = sourcewise.open_source(file, kind="document")
    if not isinstance(document, Document):
        raise InputError(f"--glossary takes one file of text, which {file} is not.")
    return document.text.strip(), list(document.paths)


@dataclass
class ProgramFlags:
    """Which program answers, and with what settings."""

    program: Annotated[
        str, Option(help="auto, direct, retrieve, pearl, readagent, structgpt, mixed, or FILE.json.")
    ] = "auto"
    set: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Change a setting of the program.")] = None
    glossary: Glossary = None

    def load(self) -> "Program":
        """Load the program."""
        settings = pairs(self.set, "--set")
        if self.glossary is None:
            return sourcewise.load_program(self.program, **settings)
        settings["glossary"], files = read_glossary(self.glossary)
        program = sourcewise.load_program(self.program, **settings)
        program.inputs = files
        return program


@dataclass
class TeacherFlags:
    """Which model teaches, and where it is."""

    teacher: Annotated[
        str | None, Option(help="A stronger model, to compile with, rate answers and find their faults.")
    ] = None
    teacher_url: Annotated[
        str | None, ModelOption(metavar="URL", help=f"The teacher's own server; its key is {TEACHER_KEY}.")
    ] = None
    teacher_window: Annotated[int | None, ModelOption(help="The teacher's window in tokens.")] = None


@dataclass
class ModelFlags:
    """Which model is asked, and how."""

    model: Annotated[
        str | None,
        Option(help="A DSPy model name, or local/REPOSITORY. Default: SOURCEWISE_MODEL, else the embedded one."),
    ] = None
    base_url: Annotated[str | None, Option(help="An OpenAI-compatible server; its key is OPENAI_API_KEY.")] = None
    context_window: Annotated[int | None, ModelOption(help="The model's window in tokens.")] = None
    reply_tokens: Annotated[int | None, ModelOption(help="Room for each reply in tokens, thinking included.")] = None
    engine: Annotated[str, ModelOption(help="What runs a local/ model: auto, openvino or llama.cpp.")] = "auto"
    embedder: Annotated[str | None, ModelOption(help="The model that embeds documents for search.")] = None
    threads: Annotated[
        int | None, ModelOption(help="The most calls to a model at once. Default: 4; 16 on OpenVINO, 1 on llama.cpp.")
    ] = None
    max_calls: Annotated[
        int | None, ModelOption(help="Stop before sending more calls than this; progress is kept.")
    ] = None
    timeout: Annotated[float, ModelOption(help="Seconds to wait for a server's reply.")] = 600
    cache: Annotated[bool, ModelOption(help="Replay finished calls instead of paying again.")] = True

    def __post_init__(self) -> None:
        self._key_variable = OPENAI_KEY
        """The variable with the key of the server at --base-url."""

    def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        dry_run: bool = False,
        as_json: bool = False,
        **options: Any,
    ) -> Any:
        """Call a library function with this model. A dry run prints its estimate, and ends the command."""
        options.update(model=self._student, threads=self.threads)
        if dry_run:
            estimate = sourcewise.estimate(function, *arguments, **options)
            show_estimate(estimate, escalates=bool(options.get("escalate")), as_json=as_json)
            raise Exit
        with self._using_embedder():
            return function(*arguments, **options)

    def connect_teacher(self, flags: TeacherFlags) -> Any:
        """Return the teacher, if one is named."""
        if flags.teacher:
            return self.connect_second(
                flags.teacher, flags.teacher_url, flags.teacher_window, "--teacher-url", TEACHER_KEY
            )
        if flags.teacher_url or flags.teacher_window:
            raise InputError("--teacher-url and --teacher-window need --teacher: the name of that model.")
        return None

    def connect_second(self, name: str, url: str | None, window: int | None, url_flag: str, key_variable: str) -> Any:
        """Return a model beside the student: at its own `url`, else its own provider, else the student's server.

        Neither model's key goes to the other's server. Call this before `call`, which connects the student.
        """
        from sourcewise.lm.providers import check_url

        is_students_url = (url or "").rstrip("/") == (self.base_url or "").rstrip("/")
        if url and not is_students_url:
            check_url(url, url_flag, key_variable=key_variable)
            return self._connect(name, url, window, key_variable)
        if self.base_url and (url or not name.startswith(PROVIDERS)):
            return self._connect(name, self.base_url, window or self.context_window)
        if name.startswith("openai/") and not (self.base_url or "").startswith("https://api.openai.com/"):
            self._key_variable = STUDENT_KEY  # since OPENAI_API_KEY is now the second model's
        return self._connect(name, None, window)

    def _using_embedder(self) -> AbstractContextManager[Any]:
        import dspy

        embedder = None
        if self.embedder:
            from sourcewise.lm.embedders import connect_embedder

            embedder = connect_embedder(self.embedder, self.base_url, self._key_variable)
        context: AbstractContextManager[Any] = dspy.context(embedder=embedder)
        return context

    @cached_property
    def _student(self) -> Any:
        return self._connect(self.model, self.base_url, self.context_window)

    @cached_property
    def _budget(self) -> Any:
        """The one count of calls, which the student and the teacher share."""
        from sourcewise.lm.calls.limits import Budget

        return Budget(self.max_calls)

    def _connect(self, name: str | None, url: str | None, window: int | None, key_variable: str = "") -> Any:
        return sourcewise.connect(
            name,
            base_url=url,
            context_window=window,
            max_calls=self._budget,
            cache=self.cache,
            timeout=self.timeout,
            engine=self.engine,
            reply_tokens=self.reply_tokens,
            key_variable=key_variable or self._key_variable,
        )


@dataclass
class ReadFlags:
    """How files are read, where a guess is to be overruled."""

    kind: Annotated[str | None, ReadOption(help="Read sources as a document, table, database or graph.")] = None
    encoding: Annotated[str | None, ReadOption(help="The encoding of text files, such as cp1252.")] = None
    separator: Annotated[str | None, ReadOption(help="The character between fields, or `tab`.")] = None
    sheet: Annotated[str | None, ReadOption(help="Read only this sheet of a workbook.")] = None
    header_row: Annotated[int | None, ReadOption(help="The row of a table's header, from 1; 0 if it has none.")] = None
    decimal: Annotated[str | None, ReadOption(help="A table's decimal mark: point or comma.")] = None
    date_order: Annotated[str | None, ReadOption(help="How a table writes dates: dmy or mdy.")] = None
    totals: Annotated[
        str | None,
        ReadOption(help="A table's totals: keep them as rows, drop the doubtful ones too, or only those checked."),
    ] = None
    blanks: Annotated[str | None, ReadOption(help="Blanks under a table's label: fill or keep.")] = None
    serials: Annotated[
        str | None, ReadOption(help="Numbers such as 44269 in a column of events: dates or numbers.")
    ] = None
    century: Annotated[str | None, ReadOption(help="Where a table's two-digit years start: 1900 or 2000.")] = None
    dotted: Annotated[str | None, ReadOption(help="Cells such as 1.1 and 1.10: versions or numbers.")] = None
    sentinels: Annotated[str | None, ReadOption(help="Cells such as -999: missing or numbers.")] = None
    names: Annotated[str | None, ReadOption(metavar="FILE", help="For a graph of ids: each id and its name.")] = None
    sql_timeout: Annotated[float | None, ReadOption(help="Seconds that a query may run. Default: 10.")] = None

    def open(self, sources: list[str]) -> list[Any]:
        """Open the sources."""
        from sourcewise.sources.opening import open_sources

        return open_sources(sources, **asdict(self))


@dataclass
class DataFlags:
    """Which labelled questions are used."""

    data: Annotated[
        list[str] | None, Argument(metavar="DATA...", help="Question files, or NAME:FOLDER for a benchmark.")
    ] = None
    source: Annotated[list[str] | None, Option(help="The source of questions that name none.")] = None
    column: Columns = None
    field: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[:TYPE]=DESCRIPTION", help="A column of a sheet of right cells, as `extract` was given it."
        ),
    ] = None
    limit: Annotated[int | None, SampleOption(help="Use a seeded sample of this many questions.")] = None
    seed: Annotated[int, SampleOption(help="The seed of the sample.")] = 0
    only: Annotated[str | None, SampleOption(metavar="NAME", help="Keep these sources' questions: a,b.")] = None
    per_source: Annotated[int | None, SampleOption(help="Sample this many questions from each source.")] = None
    resplit: Annotated[bool, SampleOption("--resplit", help="Divide a set that has one split into train and test.")] = (
        False
    )

    def load(self, reading: ReadFlags, program: "Program | None" = None) -> "QuestionSet":
        """Load the questions, as they were split and mapped if the program was compiled on them."""
        if not self.data:
            raise InputError(
                "Name DATA: a question file, or NAME:FOLDER for a benchmark. With no questions of your own, "
                "`questions SOURCE` writes such a file, and `compile --source SOURCE` needs none."
            )
        return sourcewise.load_dataset(
            self.data if len(self.data) > 1 else self.data[0],
            source=self.source or (),
            resplit=self.resplit,
            columns=pairs(self.column, "--column"),
            fields=self.field or (),
            compiled=program,
            **asdict(reading),
        )

    @property
    def sample(self) -> dict[str, Any]:
        """The library's arguments that choose a sample of a split."""
        return {"limit": self.limit, "seed": self.seed, "only": self.only, "per_source": self.per_source}


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Return the command as Typer needs it, with a parameter for each field of each of its groups of flags."""
    groups: dict[str, Any] = {}
    flags: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flags += inspect.signature(groups[name]).parameters.values()
        else:
            flags.append(parameter)

    @wraps(command)
    def flat_command(**values: Any) -> None:
        built = {}
        for name, group in groups.items():
            members = {field.name: values.pop(field.name) for field in fields(group)}
            built[name] = group(**members)
        command(**built, **values)

    keywords = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags]
    vars(flat_command)["__signature__"] = inspect.Signature(keywords)
    flat_command.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return flat_command
