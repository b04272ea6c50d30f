"""Reading triples from delimited text."""

from collections.abc import Iterator
from pathlib import Path

from sourcewise.core.errors import InputError
from sourcewise.core.text import clip, fold
from sourcewise.sources.delimited import DelimitedFile
from sourcewise.sources.graph.content import Content, Triple
from sourcewise.sources.options import ReadOptions

MOST_TITLE_LINES = 5
LONGEST_FIRST_HEADING = len("head entity")
"""A longer first cell is data. Testing that is far quicker than folding every row."""
_HEADS = {"head", "subject", "source", "from", "s", "h", "entity", "entity1", "entity 1", "head entity", "src"}
_RELATIONS = {"relation", "predicate", "relationship", "rel", "edge", "p", "r", "property", "type", "label"}
_TAILS = {"tail", "object", "target", "to", "o", "t", "value", "entity2", "entity 2", "tail entity", "dst"}


def read_delimited(path: Path, options: ReadOptions) -> Content:
    """Read a file with a triple on each line, and the file of its nodes' names if the options give one."""
    file = DelimitedFile.sniff(path, options, width=3)
    content = Content(warnings=file.warnings, guesses={"kind": "graph", **file.guesses})
    content.triples = _triples(file, content.warnings)
    if options.names:
        _read_names(Path(options.names), options.encoding, content)
    return content


def column_order(cells: list[str]) -> tuple[int, ...] | None:
    """Return where the head, relation and tail stand, if `cells` is a header that names them."""
    names = [fold(cell) for cell in cells]
    order = []
    for headings in (_HEADS, _RELATIONS, _TAILS):
        order += [position for position, name in enumerate(names) if name in headings]
    if len(order) == len(set(order)) == len(cells) == 3:
        return tuple(order)
    return None


def filled_rows(file: DelimitedFile) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows without blank lines, comments, padding, or the empty columns that spreadsheets add."""
    for line, cells in file.rows():
        cells = [cell.strip() for cell in cells]
        if len(cells) != 3:
            while cells and not cells[-1]:
                cells.pop()
            while len(cells) > 3 and not cells[0]:
                cells.pop(0)
        if any(cells) and not (cells[0].startswith("#") and len(cells) != 3):
            yield line, cells


def _triples(file: DelimitedFile, warnings: list[str]) -> Iterator[Triple]:
    """Yield every triple. Titles above the first are skipped with a warning; other bad lines are errors."""
    order: tuple[int, ...] = (0, 1, 2)
    titles: list[tuple[int, list[str]]] = []
    started = False
    for line, cells in filled_rows(file):
        header = column_order(cells) if len(cells[0]) <= LONGEST_FIRST_HEADING else None
        if header and (not started or header == order):
            order = header
            started = True
        elif _is_triple(cells, file.separator):
            started = True
            yield cells[order[0]], cells[order[1]], cells[order[2]]
        elif not started and not any(cells[1:]) and len(titles) < MOST_TITLE_LINES:
            titles.append((line, cells))
        elif titles and not started:
            break
        else:
            raise _not_a_triple(file, line, cells)
    if titles and not started:  # with no triple below it, the first line was no title
        line, cells = titles[0]
        raise _not_a_triple(file, line, cells)
    for line, cells in titles:
        warnings.append(f"Line {line} was skipped as a title: {clip(cells[0], 60)}")


def _is_triple(cells: list[str], separator: str) -> bool:
    """Return whether there are three filled cells, none of which has swallowed other lines by an unclosed quote."""
    return len(cells) == 3 and all(cells) and not any("\n" in cell and separator in cell for cell in cells)


def _not_a_triple(file: DelimitedFile, line: int, cells: list[str]) -> InputError:
    if len(cells) == 3:
        found = "an empty or unclosed field"
    elif len(cells) == 1:
        found = "1 field"
    else:
        found = f"{len(cells)} fields"
    return InputError(
        f"{file.path}, line {line}: expected head, relation and tail separated by {file.guesses['separator']!r}, but "
        f"found {found} in {clip(file.separator.join(cells), 80)!r}. Mend the line, or name the --separator."
    )


def _read_names(path: Path, encoding: str | None, content: Content) -> None:
    """Add a file of ids and names to `content`. A node's first name is its label."""
    file = DelimitedFile.sniff(path, ReadOptions(encoding=encoding), width=2)
    for line, cells in filled_rows(file):
        if len(cells) != 2:
            raise InputError(f"{file.path}, line {line}: expected a node's id and its name.")
        key, name = cells
        content.labels.setdefault(key, name)
        content.aliases.append((key, name))
