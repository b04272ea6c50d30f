"""Keeping a PDF's tables as rows, with each cell under its header."""

import re
from collections import defaultdict
from itertools import groupby, pairwise

from sourcewise.sources.documents.html import row_text
from sourcewise.sources.documents.pdf_doubts import MERGED
from sourcewise.sources.documents.pdf_runs import Run, lines_of_runs

FEWEST_RULES = 4
MOST_LINES_IN_A_ROW = 8
_FIGURE = re.compile(r"[^\w(]*\d[\W\d]*|\(\d[\W\d]*\)")


def with_ruled_rows_joined(runs: list[Run], rules: list[Run], doubts: list[str]) -> list[Run]:
    """What lies between two rules of a table is one row however its cells wrap, unless its lines are plainly rows."""
    tables: dict[tuple[int, int], list[Run]] = defaultdict(list)
    for rule in rules:
        tables[round(rule.left / 6), round(rule.right / 6)].append(rule)
    for ruled in (each for each in tables.values() if len(each) >= FEWEST_RULES):
        left, right = ruled[0].left, ruled[0].right
        inner = [each for each in rules if ruled[-1].top < each.top < ruled[0].top and left + 6 < each.left]
        if sum(abs(each.right - right) < 1 for each in inner) > 1 and MERGED not in doubts:
            doubts.append(MERGED)
        bands = [
            (band, upper.top - lower.top)
            for upper, lower in pairwise(ruled)
            if (band := [run for run in runs if _lies_between(run, upper, lower)])
            and len(lines_of_runs(band)) <= MOST_LINES_IN_A_ROW
        ]
        if len(columns := _columns([band for band, _ in bands])) > 1:
            taken = {id(run) for band, _ in bands for run in band}
            runs = [run for run in runs if id(run) not in taken]
            runs += [_row(row, columns, left, right) for band in bands for row in _rows_in(*band, columns)]
    return runs


def _rows_in(band: list[Run], height: float, columns: list[float]) -> list[list[Run]]:
    """A figure does not wrap, so one under another starts a row."""
    lines, rows = lines_of_runs(band), list[list[Run]]()
    if _are_rows(lines, height, columns):
        return lines
    for line in lines:
        figures = {_column_of(run, columns) for run in line[1:] if _FIGURE.fullmatch(run.text)}
        above = {_column_of(run, columns) for row in rows[-1:] for run in row if any(map(str.isdigit, run.text))}
        is_labelled = _column_of(line[0], columns) == 0
        if not rows or _is_a_title(rows[-1], columns) or (figures & above and (is_labelled or len(figures) > 1)):
            rows.append([])
        rows[-1] += line
    return rows


def _are_rows(lines: list[list[Run]], height: float, columns: list[float]) -> bool:
    """Several full lines with capitals, as far from a rule as from each other. Wrapped lines stand closer."""
    are_full = all(len(line) == len(columns) and not any(run.text[0].islower() for run in line) for line in lines)
    return are_full and bool(lines[2:]) and height < (lines[0][0].top - lines[1][0].top) * (len(lines) + 0.3)


def _is_a_title(row: list[Run], columns: list[float]) -> bool:
    return len(row) == 1 and sum(row[0].left < edge < row[0].right for edge in columns) > 1


def _column_of(run: Run, columns: list[float]) -> int:
    return next((at for at, edge in enumerate(columns) if run.left < edge), len(columns) - 1)


def joined_lines(lines: list[list[Run]]) -> list[Run]:
    """Each line as one run. Lines of several runs that follow one another are a table, and share its columns."""
    joined = []
    for _, group in groupby(map(_without_markers, lines), key=lambda line: len(line) > 1):
        block = list(group)
        columns = _columns(block)
        joined += [_row(line, columns, line[0].left, line[-1].right) for line in block]
    return joined


def _without_markers(line: list[Run]) -> list[Run]:
    """A bullet or a clause's number belongs to the words after it, as do runs that nearly touch."""
    merged = line[:1]
    for run in line[1:]:
        last = merged[-1]
        is_marker = len(line) == 2 and len(last.text) <= 5 and not last.text[-1].isalnum() and last.text[-1] != "%"
        if not run.is_ruled_off and (is_marker or run.left - last.right <= run.height):
            merged[-1] = Run(f"{last.text} {run.text}", last.left, last.bottom, run.right, last.top)
        else:
            merged.append(run)
    return merged


def whole_rules(rules: list[Run]) -> list[Run]:
    """From the top down. Word draws a rule one cell at a time."""
    whole: list[Run] = []
    for rule in sorted(rules, key=lambda each: (-round(each.top), each.left)):
        if whole and abs(whole[-1].top - rule.top) < 2 and rule.left - whole[-1].right < 3:
            whole[-1].right = max(whole[-1].right, rule.right)
        else:
            whole.append(rule)
    return whole


def _lies_between(run: Run, upper: Run, lower: Run) -> bool:
    return (
        lower.top < (run.top + run.bottom) / 2 < upper.top and upper.left - 2 < run.left < run.right < upper.right + 2
    )


def _columns(rows: list[list[Run]]) -> list[float]:
    """Each column's right edge. A run that spans columns would merge them, so the fullest rows come first."""
    spans: list[tuple[float, float]] = []
    for run in (run for row in sorted(rows, key=lambda row: -max(map(len, lines_of_runs(row)))) for run in row):
        met = [span for span in spans if span[0] < run.right and run.left < span[1]] or [(run.left, run.right)]
        if len(met) == 1:
            spans = [*(span for span in spans if span != met[0]), (min(met[0][0], run.left), max(met[0][1], run.right))]
    return sorted(right for _, right in spans)


def _row(runs: list[Run], columns: list[float], left: float, right: float) -> Run:
    cells: list[list[str]] = [[] for _ in columns]
    for run in (run for line in lines_of_runs(runs) for run in line):
        cells[_column_of(run, columns)].append(run.text)
    top = max(runs, key=lambda run: run.top)
    text = row_text([" ".join(cell) for cell in cells]) if len(runs) > 1 else runs[0].text
    return Run(text, left, top.bottom, right, top.top)
