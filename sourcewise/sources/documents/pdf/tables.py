"""Finding the tables among a block's lines, and writing each as rows with every cell under its header."""

import re
from dataclasses import dataclass, field

from sourcewise.core.text import count_words
from sourcewise.sources.documents.html import row_text
from sourcewise.sources.documents.pdf.columns import MOST_HEADER_LINES, Column, are_among, cells_of, columns_of
from sourcewise.sources.documents.pdf.rows import rows_of
from sourcewise.sources.documents.pdf.runs import (
    Box,
    Line,
    Rules,
    Run,
    is_amount,
    joined,
    main_run,
    runs_in,
    space_between,
)
from sourcewise.sources.documents.pdf.words import HYPHENS

MOST_TITLES_BETWEEN_ROWS = 2
FEWEST_WORDS_IN_A_CLAUSE = 5
MOST_WORDS_IN_A_HEADER = 10
# These are in heights of a line.
WIDEST_SPACE_IN_A_ROW = 0.9
WIDEST_SPACE_BETWEEN_ROWS = 1.5
WIDEST_SPACE_IN_A_TABLE = 6
WIDEST_HANGING_INDENT = 4
_SPACE_IN_A_COMPOUND = re.compile(rf"(?<=\w[-{HYPHENS}])\n(?=[A-Z\d])")
_HANGING = re.compile(r"\d{1,2}(?:\.\d{1,2})*|[-–*]")


@dataclass(slots=True, eq=False)
class Printed(Box):
    """A line of text, or all the rows of a table, with the place of its first line."""

    text: str
    columns: list[Column] = field(default_factory=list)
    """Those of a table."""


def with_tables_written(lines: list[Line], rules: Rules, earlier: list[Column]) -> list[Printed]:
    """Return a block's lines, with each table as one item. `earlier` are the last columns of the page before."""
    lines = _with_clause_numbers_joined(lines)
    printed: list[Printed] = []
    done = 0
    for table in _tables(lines, rules):
        printed += map(_line, lines[done : table.start])
        printed.append(_table(lines[table.start : table.stop], rules, earlier))
        done = table.stop
    printed += map(_line, lines[done:])
    return printed


def _with_clause_numbers_joined(lines: list[Line]) -> list[Line]:
    """Join the numbers that hang beside clauses to their words, and so those of the headings in line with them."""
    hanging = [line for line in lines if len(line) == 2 and _HANGING.fullmatch(line[0].text)]
    indents = {
        round(words.left)
        for number, words in hanging
        if not number.text.isdecimal()
        and words.left - number.right < WIDEST_HANGING_INDENT * words.height
        and count_words(words.text) >= FEWEST_WORDS_IN_A_CLAUSE
    }
    clauses = {line[0] for line in hanging if round(line[1].left) in indents}
    return [[joined(line)] if line[0] in clauses else line for line in lines]


def _line(line: Line) -> Printed:
    run = joined(line, row_text([run.text for run in line]))
    return Printed(run.left, run.bottom, run.right, run.top, run.text)


def _table(lines: list[Line], rules: Rules, earlier: list[Column]) -> Printed:
    columns = columns_of(lines, rules)
    if not _is_headed(lines) and are_among(columns, earlier):
        columns = earlier
    elif len(lines) == 1:
        return _line(lines[0])
    texts = []
    for row in rows_of(cells_of(lines, columns, rules), columns, rules):
        cells = [_cell_text(row.cells.get(number, [])) for number in range(len(columns))]
        texts.append(row_text(cells))
    bottom = main_run(lines[-1]).bottom
    top = main_run(lines[0]).top
    return Printed(columns[0].left, bottom, columns[-1].right, top, "\n".join(texts), columns)


def _cell_text(lines: list[Run]) -> str:
    return _SPACE_IN_A_COMPOUND.sub("", "\n".join(line.text for line in lines)).replace("\n", " ")


def _tables(lines: list[Line], rules: Rules) -> list[range]:
    """Return the lines of each table."""
    tables: list[range] = []
    for part in _unbroken_parts(lines):
        if tables and _is_continued(tables[-1], part, lines, rules):
            tables[-1] = range(tables[-1].start, part.stop)
        else:
            tables.append(part)
    earliest = [0, *(table.stop for table in tables)]
    starts = [_first_line(table, lines, earliest[index], rules) for index, table in enumerate(tables)]
    latest = [*starts[1:], len(lines)]
    return [range(starts[index], _end(table, lines, latest[index], rules)) for index, table in enumerate(tables)]


def _unbroken_parts(lines: list[Line]) -> list[range]:
    """Return the stretches from one line of several runs to another, with no wide space or line across them."""
    parts: list[range] = []
    is_open = False
    for index, line in enumerate(lines):
        if is_open and space_between(lines[index - 1], line) > WIDEST_SPACE_BETWEEN_ROWS:
            is_open = False
        if is_open and _starts_another_table(lines, parts[-1], index):
            is_open = False
        if len(line) == 1:
            is_open = is_open and not _crosses(line[0], lines[parts[-1].stop - 1])
        elif is_open:
            parts[-1] = range(parts[-1].start, index + 1)
        else:
            parts.append(range(index, index + 1))
            is_open = True
    return parts


def _crosses(run: Run, row: Line) -> bool:
    return sum(run.overlap(cell) > 0 for cell in row) > 1


def _starts_another_table(lines: list[Line], part: range, index: int) -> bool:
    """Tell whether a line is a new header, set apart from rows of amounts above it."""
    is_set_apart = index > part.stop or space_between(lines[index - 1], lines[index]) > WIDEST_SPACE_IN_A_ROW
    return (
        is_set_apart and _has_amounts([lines[part.stop - 1]]) and _is_headed(lines[index : index + MOST_HEADER_LINES])
    )


def _is_headed(lines: list[Line]) -> bool:
    """Tell whether the first line has no amount, and names a column that has some."""
    if any(is_amount(run.text) for run in lines[0]):
        return False
    amounts = [run for line in lines[1:] for run in line[1:] if is_amount(run.text)]
    labels_end = min((line[0].right for line in lines[1:] if len(line) > 1), default=0)
    names = [run for run in lines[0] if run.left > labels_end]
    return any(name.overlap(amount) > -name.height for name in names for amount in amounts)


def _has_amounts(lines: list[Line]) -> bool:
    return any(is_amount(run.text) for line in lines if len(line) > 1 for run in line)


def _is_continued(table: range, part: range, lines: list[Line], rules: Rules) -> bool:
    """Tell whether a part holds more rows of the table above it."""
    between = lines[table.stop : part.start]
    upper = lines[table.start : table.stop]
    lower = lines[part.start : part.stop]
    spaces = [space_between(lines[index - 1], lines[index]) for index in range(table.stop, part.start + 1)]
    if max(spaces) > WIDEST_SPACE_IN_A_TABLE:
        return False
    fullest = max([*upper, *lower], key=len)
    titles = [line[0] for line in between if _crosses(line[0], fullest)]
    if len(titles) > MOST_TITLES_BETWEEN_ROWS:
        return False
    is_prose_between = any(count_words(title.text) > MOST_WORDS_IN_A_HEADER for title in titles)
    if is_prose_between and not (_has_amounts(lower[:1]) and between[-1][0].left < lower[0][0].right):
        return False
    if between and _has_amounts(upper) and not _has_amounts(lower) and len(lower[0]) > 2:
        return False
    if between and _has_amounts(upper) and _is_headed([between[-1], *lower]):
        return False
    above = columns_of(upper, rules)
    below = columns_of(lower, rules)
    is_set_apart = max(spaces) > WIDEST_SPACE_IN_A_ROW
    if _is_headed(lower) and (is_set_apart or _has_amounts(upper)):
        return not between and len(upper) == 1 and not _has_amounts(upper) and above[0].left > below[0].right
    is_another_table_of_words = not _has_amounts(lower) and min(len(upper), len(lower)) > 2 and len(below) >= len(above)
    if between and is_set_apart and is_another_table_of_words:
        return False
    together = columns_of([*upper, *lower], rules)
    spanning = sum(_spans(run, together) for run in runs_in(lower))
    # A header may have no name for the column of labels, and the body may have a column with nothing in it.
    is_a_header = not _has_amounts(upper) and above[0].left > below[0].right
    most_columns = max(len(above) + is_a_header, len(below))
    return len(together) <= most_columns and spanning <= len(lower) / 2


def _spans(run: Run, columns: list[Column]) -> bool:
    return sum(run.left < column.centre < run.right for column in columns) > 1


def _first_line(table: range, lines: list[Line], earliest: int, rules: Rules) -> int:
    """Return where a table starts, with the lone runs at the top of its header."""
    rows = [line for line in lines[table.start : table.stop] if len(line) > 1]
    fullest = max(rows, key=len)
    values_start = min(row[1].left for row in rows)
    lacks_a_header = _has_amounts(rows[:1])
    start = table.start
    if len(rows) == 1 and not lacks_a_header:
        return start
    for index in reversed(range(earliest, table.start)):
        run = lines[index][0]
        reach = WIDEST_SPACE_BETWEEN_ROWS if lacks_a_header else WIDEST_SPACE_IN_A_ROW
        is_near = space_between(lines[index], lines[index + 1]) < reach
        is_over_values = run.left > fullest[0].right and run.right > values_start
        is_small = count_words(run.text) <= MOST_WORDS_IN_A_HEADER and run.height < 1.2 * fullest[0].height
        is_a_label = lacks_a_header and run.right < values_start and table.start - index <= MOST_TITLES_BETWEEN_ROWS
        if (is_near and is_over_values and is_small) or _is_walled_in(run, rows[0], rules):
            start = index
            lacks_a_header = False
        elif not (is_near and is_a_label):
            break
    return start


def _end(table: range, lines: list[Line], latest: int, rules: Rules) -> int:
    """Return where a table ends, with the lone runs that finish its last row."""
    rows = [line for line in lines[table.start : table.stop] if len(line) > 1]
    fullest = max(rows, key=len)
    for index in range(table.stop, latest):
        run = lines[index][0]
        is_a_value = is_amount(run.text) and any(run.overlap(cell) > 0 for cell in fullest[1:])
        reach = WIDEST_SPACE_BETWEEN_ROWS if is_a_value else WIDEST_SPACE_IN_A_ROW
        is_near = space_between(lines[index - 1], lines[index]) < reach
        is_across = _crosses(run, rows[-1]) or _crosses(run, fullest)
        if is_across or not (is_near or _is_walled_in(run, rows[-1], rules)):
            return index
    return latest


def _is_walled_in(run: Run, row: Line, rules: Rules) -> bool:
    """Tell whether an upright rule that parts a row's cells, or those from an empty first cell, passes this run."""
    bottom = min(run.middle, row[0].middle)
    top = max(run.middle, row[0].middle)
    left = min(run.right, row[0].right)
    return any(left < rule.centre < row[-1].left and rule.bottom < bottom and top < rule.top for rule in rules.upright)
