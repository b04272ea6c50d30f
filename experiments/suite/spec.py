"""An experiment file: what to run, on what. It is checked whole before any call is paid for."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

import pydantic
from pydantic import Field

from sourcewise.core.errors import InputError
from sourcewise.core.files import check_readable
from sourcewise.experiments.loading import BENCHMARK, load_dataset
from sourcewise.optimizers.job import DEFAULT_CALLS
from sourcewise.optimizers.registry import optimizer_names
from sourcewise.programs.base import Program
from sourcewise.programs.registry import PROGRAMS
from sourcewise.programs.saved import load_program
from sourcewise.questions.question_set import QuestionSet
from sourcewise.sources.encoding import detect_encoding, lines_of
from sourcewise.sources.opening import is_url

ZERO_SHOT = "zero-shot"


class _Strict(pydantic.BaseModel, extra="forbid"):
    """A part of the file. It refuses unknown keys, and takes one value for a list of one."""

    @pydantic.field_validator(
        "data", "source", "programs", "optimizers", "seeds", "metric", mode="before", check_fields=False
    )
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]


class Entry(_Strict):
    """A program to try. In the file, its name alone will do."""

    program: str
    name: str = ""
    settings: dict[str, Any] = {}
    optimizers: list[str] | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"program": value} if isinstance(value, str) else value

    @property
    def label(self) -> str:
        """Its `name`, or else its program and settings."""
        if self.name:
            return self.name
        settings = [f"{key}={value}" for key, value in self.settings.items()]
        return " ".join([Path(self.program).stem, *settings])


class Sample(_Strict):
    """Which questions of a split are used."""

    limit: int | None = Field(default=None, ge=1)
    only: str | None = None
    per_source: int | None = Field(default=None, ge=1)


class Training(Sample):
    """Which questions are compiled on."""

    split: str = "train"


class Spec(Sample):
    """A whole experiment file. Its paths are relative to `folder`."""

    name: str = ""
    data: list[str] = Field(min_length=1)
    source: list[str] = []
    columns: dict[str, str] = {}
    resplit: bool = False
    split: str = "test"
    train: Training = Training()
    programs: list[Entry] = Field(min_length=1)
    baseline: Entry = Entry(program="direct")
    optimizers: list[str] = []
    optimizer_calls: int = Field(DEFAULT_CALLS, ge=1)
    calibrate: bool | None = None
    seeds: list[int] = Field([0], min_length=1)
    metric: list[str] = []
    folder: Path = Field(Path(), exclude=True)

    def entries(self) -> list[Entry]:
        """Return the programs, the baseline first. That is compiled only if it is also listed among them."""
        for entry in self.programs:
            if entry.program == self.baseline.program and entry.settings == self.baseline.settings:
                return [entry, *(other for other in self.programs if other is not entry)]
        return [self.baseline.model_copy(update={"optimizers": []}), *self.programs]

    def selection(self) -> dict[str, Any]:
        """Return the arguments that choose the questions to score."""
        return self.model_dump(include={"split", "limit", "only", "per_source"})

    def optimizers_of(self, entry: Entry) -> list[str]:
        """Return the optimizers that a program is compiled with: its own list, or else the file's."""
        listed = self.optimizers if entry.optimizers is None else entry.optimizers
        return [name for name in dict.fromkeys(listed) if name != ZERO_SHOT]

    def program_of(self, entry: Entry) -> Program:
        """Load a program, by its name or from its compiled file."""
        return load_program(entry.program if entry.program in PROGRAMS else self._path(entry.program), **entry.settings)

    def metrics(self) -> list[str]:
        """Return the metrics' names, with the whole path of any that is in a file."""
        return [self._path(name) if ".py:" in name else name for name in self.metric]

    def question_sets(self) -> list[QuestionSet]:
        """Load each set of questions."""
        sources = [self._path(source) for source in self.source]
        paths = [self._data_path(data) for data in self.data]
        return [load_dataset(path, source=sources, resplit=self.resplit, columns=self.columns) for path in paths]

    def _data_path(self, written: str) -> str:
        benchmark = BENCHMARK.fullmatch(written)
        if benchmark:
            return f"{benchmark['name']}:{self._path(benchmark['folder'])}"
        return self._path(written)

    def _path(self, written: str) -> str:
        """Return a path as seen from the experiment file, with environment variables filled in."""
        for name in re.findall(r"\$\{?(\w+)", written):
            if name not in os.environ:
                raise InputError(f"The experiment's path {written} needs the environment variable {name}. Set it.")
        filled = os.path.expandvars(written)
        if is_url(filled):
            return filled
        path = Path(filled).expanduser()
        if written.startswith("$"):
            return str(path)
        return str(self.folder / path)


def read_spec(path: Path) -> Spec:
    """Read an experiment file, and check its keys, programs and optimizers."""
    check_readable(path)
    try:
        written = tomllib.loads("".join(lines_of(path, detect_encoding(path)[0])))
        spec = Spec.model_validate({"name": path.stem, **written, "folder": path.parent})
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except pydantic.ValidationError as error:
        raise InputError(f"{path}, {_problem_in(error)}") from None
    labels = [entry.label for entry in spec.entries()]
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"{path} has two programs called {label!r}. Give one another `name`.")
    for entry in spec.entries():
        spec.program_of(entry)
        for chain in spec.optimizers_of(entry):
            optimizer_names(chain)
    return spec


def _problem_in(error: pydantic.ValidationError) -> str:
    """Describe one problem. An unknown key goes first, since a misspelled key is also a missing one."""
    problems = error.errors()
    unknown_keys = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    problem = (unknown_keys or problems)[0]
    message = f"at {'.'.join(map(str, problem['loc']))}: {problem['msg']}."
    if len(problem["loc"]) == 1:
        keys = [key for key in Spec.model_fields if key != "folder"]
        message += f" The keys are: {', '.join(keys)}."
    return message
