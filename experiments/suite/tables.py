"""An experiment's tables in Markdown."""

from collections.abc import Sequence

from sourcewise.core.text import as_markdown
from sourcewise.experiments.compare import Comparison
from sourcewise.experiments.markdown import markdown_table
from sourcewise.experiments.runs import COUNTED_MEASURES
from sourcewise.experiments.suite.rows import PooledRow


def tables_of(data: str, rows: Sequence[PooledRow]) -> list[str]:
    """Return the paragraphs on one set of questions: a caption, the main table, and a table of other measures."""
    models = list(dict.fromkeys(row.mean.model for row in rows))
    names = [_name_cells(row, with_model=len(models) > 1) for row in rows]
    main = [named | _score_cells(row) | _cost_cells(row) for named, row in zip(names, rows, strict=True)]
    paragraphs = [as_markdown(_caption(data, models, rows)), _table(main)]

    measures = [_measure_cells(row) for row in rows]
    if any(measures):
        blank = dict.fromkeys(sorted(set[str]().union(*measures)), "")
        paragraphs.append(_table([named | blank | cells for named, cells in zip(names, measures, strict=True)]))
    return paragraphs


def _caption(data: str, models: Sequence[str], rows: Sequence[PooledRow]) -> str:
    runs = [row.mean.run for row in rows]
    caption = f"{data}: {runs[0].metric}, in percent, on {runs[0].questions_in_words}, with {' and '.join(models)}"
    raters = dict.fromkeys(run.parameters["rater"] for run in runs if "rater" in run.parameters)
    if raters:
        caption += f", rated by {' and '.join(raters)}"
    return caption


def _table(rows: Sequence[dict[str, str]]) -> str:
    """Return a table of the columns in which any row has something."""
    header = [column for column in rows[0] if any(row[column] for row in rows)]
    cells = [[as_markdown(row[column]) for column in header] for row in rows]
    return markdown_table(header, cells)


def _name_cells(row: PooledRow, *, with_model: bool) -> dict[str, str]:
    cells = {"Program": row.mean.program, "Optimizer": row.mean.optimizer}
    if with_model:
        return {"Model": row.mean.model, **cells}
    return cells


def _score_cells(row: PooledRow) -> dict[str, str]:
    run = row.mean.run
    score = "no score"
    if not run.unanswered:
        low, high = run.interval
        score = f"{100 * run.score:.1f} ({100 * low:.1f} to {100 * high:.1f})"
    spread = ""
    if row.spread is not None:
        spread = f"{100 * row.spread:.1f}, over {len(row.rows)} seeds"
    return {
        "Score (95% interval)": score,
        "Spread": spread,
        "Against zero-shot": _difference(row.mean.against["zero_shot"]),
        "Against the baseline": _difference(row.mean.against["baseline"]),
    }


def _cost_cells(row: PooledRow) -> dict[str, str]:
    cells = {
        "Errors": f"{round(row.errors, 1):g}",
        "Tokens a question": f"{row.tokens_per_question:,.0f}",
        "Dollars for 1,000 questions": "",
        "Tokens to read": "",
        "Calls to compile": f"{row.compile_calls:,.0f}",
    }
    if row.cost_per_question:
        cells["Dollars for 1,000 questions"] = f"{1000 * row.cost_per_question:,.2f}"
    if row.reading_tokens:
        cells["Tokens to read"] = f"{row.reading_tokens:,}"
    return cells


def _measure_cells(row: PooledRow) -> dict[str, str]:
    cells = {}
    for name, value in row.other_measures().items():
        cells[name] = f"{value:.2f}" if name in COUNTED_MEASURES else f"{100 * value:.1f}"
    return cells


def _difference(comparison: Comparison | None) -> str:
    """Return a cell such as `+12.0 (+3.1 to +20.9), better`."""
    if comparison is None:
        return ""
    if not comparison.has_verdict:
        return comparison.verdict
    low, high = comparison.interval
    figures = f"{100 * comparison.difference:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
    if comparison.verdict == "no clear difference":
        return figures
    return f"{figures}, {comparison.verdict}"
