"""Programs by name."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name

from sourcewise.programs.base import Program

_CLASSES = {
    "auto": "auto:Auto",
    "direct": "baselines.direct:Direct",
    "retrieve": "baselines.retrieve:Retrieve",
    "pearl": "pearl.program:Pearl",
    "readagent": "readagent:ReadAgent",
    "structgpt": "structgpt:StructGPT",
    "mixed": "mixed.program:Mixed",
    "extract": "extract:Extract",
}


class _Programs(Mapping[str, type[Program]]):
    """Imports a program when it is looked up, so that a command pays only for its own."""

    def __getitem__(self, name: str) -> type[Program]:
        program: type[Program] = resolve_name(f"sourcewise.programs.{_CLASSES[name]}")
        return program

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASSES)

    def __len__(self) -> int:
        return len(_CLASSES)


PROGRAMS = _Programs()
