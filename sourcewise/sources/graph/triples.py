"""Reading triples from delimited text."""

from collections.abc import Iterator
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip, fold
from sourcewise.sources.delimited import DelimitedFile
from sourcewise.sources.graph.content import Content
from sourcewise.sources.options import ReadOptions

MOST_TITLE_LINES = 5
_HEADS = {"head", "subject", "source", "from", "s", "h", "entity", "entity1", "entity 1", "head entity", "src"}
_RELATIONS = {"relation", "predicate", "relationship", "rel", "edge", "p", "r", "property", "type", "label"}
_TAILS = {"tail", "object", "target", "to", "o", "t", "value", "entity2", "entity 2", "tail entity", "dst"}


def column_order(cells: list[str]) -> tuple[int, ...] | None:
    """Where the head, relation and tail stand, if `cells` is a header that names them."""
    names = [fold(cell) for cell in cells]
    order = tuple(at for role in (_HEADS, _RELATIONS, _TAILS) for at, name in enumerate(names) if name in role)
    return order if len(order) == len(set(order)) == len(cells) == 3 else None


def filled_rows(file: DelimitedFile) -> Iterator[tuple[int, list[str]]]:
    """The rows without blank lines, comments, padding, or the empty columns that spreadsheets add at either side."""
    for line, cells in file.rows():
        cells = [cell.strip() for cell in cells]
        if len(cells) != 3:
            while cells and not cells[-1]:
                cells.pop()
            while len(cells) > 3 and not cells[0]:
                cells.pop(0)
        if any(cells) and not (cells[0].startswith("#") and len(cells) != 3):
            yield line, cells


def _triples(file: DelimitedFile, warnings: list[str]) -> Iterator[tuple[str, str, str]]:
    """Every (head, relation, tail). Titles above the first are skipped with a warning; other bad lines are errors."""
    order: tuple[int, ...] = (0, 1, 2)
    titles: list[tuple[int, list[str]]] = []
    started = False
    for line, cells in filled_rows(file):
        if len(cells[0]) < len("relationship") and (named := column_order(cells)) and (not started or named == order):
            order, started = named, True
        elif len(cells) == 3 and all(cells) and not any("\n" in cell and file.separator in cell for cell in cells):
            started = True
            yield cells[order[0]], cells[order[1]], cells[order[2]]
        elif not started and not any(cells[1:]) and len(titles) < MOST_TITLE_LINES:
            titles.append((line, cells))
        else:
            raise _not_a_triple(file, *(titles[0] if titles and not started else (line, cells)))
    if titles and not started:
        raise _not_a_triple(file, *titles[0])
    warnings.extend(f"Line {line} was skipped as a title: {clip(cells[0], 60)}" for line, cells in titles)


def _not_a_triple(file: DelimitedFile, line: int, cells: list[str]) -> InputError:
    found = f"{len(cells)} field{'' if len(cells) == 1 else 's'}" if len(cells) != 3 else "an empty or unclosed field"
    return InputError(
        f"{file.path}, line {line}: expected head, relation and tail separated by {file.guesses['separator']!r}, but "
        f"found {found} in {clip(file.separator.join(cells), 80)!r}. Mend the line, or name the --separator."
    )


def read_delimited(path: Path, options: ReadOptions) -> Content:
    file = DelimitedFile.sniff(path, options, width=3)
    content = Content(warnings=file.warnings, guesses={"kind": "graph", **file.guesses})
    content.triples = _triples(file, content.warnings)
    if options.names:
        names = DelimitedFile.sniff(Path(options.names), ReadOptions(encoding=options.encoding), width=2)
        for line, cells in filled_rows(names):
            if len(cells) != 2:
                raise InputError(f"{names.path}, line {line}: expected a node's id and its name.")
            content.labels.setdefault(cells[0], cells[1])
            content.aliases.append((cells[0], cells[1]))
    return content
