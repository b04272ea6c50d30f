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
from sourcewise.experiments.compile import optimizer_names
from sourcewise.experiments.loading import BENCHMARK, load_dataset
from sourcewise.optimizers.job import DEFAULT_CALLS
from sourcewise.programs.base import Program
from sourcewise.programs.registry import PROGRAMS
from sourcewise.programs.saved import load_program
from sourcewise.questions.question_set import QuestionSet
from sourcewise.sources.encoding import detect_encoding, lines_of
from sourcewise.sources.opening import is_url

ZERO_SHOT = "zero-shot"


class _Strict(pydantic.BaseModel, extra="forbid"):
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
        return self.name or " ".join(
            [Path(self.program).stem, *(f"{key}={value}" for key, value in self.settings.items())]
        )


class Sample(_Strict):
    limit: int | None = Field(default=None, ge=1)
    only: str | None = None
    per_source: int | None = Field(default=None, ge=1)


class Training(Sample):
    split: str = "train"


class Spec(Sample):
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
    seeds: list[int] = Field([0], min_length=1)
    metric: list[str] = []
    folder: Path = Field(Path(), exclude=True)

    def entries(self) -> list[Entry]:
        """The baseline first. It is compiled only if it is also listed among the programs."""
        same = (
            each
            for each in self.programs
            if (each.program, each.settings) == (self.baseline.program, self.baseline.settings)
        )
        first = next(same, self.baseline.model_copy(update={"optimizers": []}))
        return [first, *(entry for entry in self.programs if entry is not first)]

    def optimizers_of(self, entry: Entry) -> list[str]:
        listed = self.optimizers if entry.optimizers is None else entry.optimizers
        return [name for name in dict.fromkeys(listed) if name != ZERO_SHOT]

    def program_of(self, entry: Entry) -> Program:
        return load_program(entry.program if entry.program in PROGRAMS else self._path(entry.program), **entry.settings)

    def metrics(self) -> list[str]:
        return [self._path(name) if ".py:" in name else name for name in self.metric]

    def question_sets(self) -> list[QuestionSet]:
        options: dict[str, Any] = {
            "source": list(map(self._path, self.source)),
            "resplit": self.resplit,
            "columns": self.columns,
        }
        named = [BENCHMARK.fullmatch(data) or data for data in self.data]
        paths = [self._path(each) if isinstance(each, str) else f"{each[1]}:{self._path(each[2])}" for each in named]
        return [load_dataset(path, **options) for path in paths]

    def _path(self, written: str) -> str:
        """Relative to the experiment file, with environment variables filled in."""
        if unset := [name for name in re.findall(r"\$\{?(\w+)", written) if name not in os.environ]:
            raise InputError(f"The experiment's path {written} needs the environment variable {unset[0]}. Set it.")
        if is_url(filled := os.path.expandvars(written)):
            return filled
        return str(Path(filled).expanduser() if written.startswith("$") else self.folder / Path(filled).expanduser())


def read_spec(path: Path) -> Spec:
    check_readable(path)
    try:
        written = tomllib.loads("".join(lines_of(path, detect_encoding(path)[0])))
        spec = Spec.model_validate({"name": path.stem, **written, "folder": path.parent})
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except pydantic.ValidationError as error:
        problem = max(error.errors(), key=lambda each: each["type"] == "extra_forbidden")
        known = f" The keys are: {', '.join(key for key in Spec.model_fields if key != 'folder')}." * (
            len(problem["loc"]) == 1
        )
        raise InputError(f"{path}, at {'.'.join(map(str, problem['loc']))}: {problem['msg']}.{known}") from None
    labels = [entry.label for entry in spec.entries()]
    if repeated := [label for label in labels if labels.count(label) > 1]:
        raise InputError(f"{path} has two programs called {repeated[0]!r}. Give one another `name`.")
    for entry in spec.entries():
        spec.program_of(entry)
        for chain in spec.optimizers_of(entry):
            optimizer_names(chain)
    return spec
