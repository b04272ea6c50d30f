"""Saving one answer to the files that --out and --chart name."""

from functools import partial
from os import PathLike
from pathlib import Path

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.outputs import (
    OutputError,
    check_output,
    check_replaceable,
    check_suffix,
    save_output,
)
from sourcewise.core.progress import notify
from sourcewise.core.source import Source
from sourcewise.programs.base import Program
from sourcewise.results.charts import CHART_SUFFIXES, draw_chart
from sourcewise.results.files import ANSWER_SUFFIXES, REPORT_SUFFIX, answer_file
from sourcewise.results.fonts import MissingFontError
from sourcewise.results.series import NoChartError
from sourcewise.results.tables import note_on, result_of

FileName = str | PathLike[str]


def check_answer_files(
    out: FileName | None, chart: FileName | None, inputs: list[Path], module: Program, lm: dspy.BaseLM
) -> None:
    """Refuse a table's or a chart's file that must not be written, before the answer is paid for."""
    for path, flag, suffixes in ((out, "--out", ANSWER_SUFFIXES), (chart, "--chart", CHART_SUFFIXES)):
        if path:
            check_output(path, inputs, programs=[module], models=[lm])
            check_suffix(path, suffixes, flag)
            check_replaceable(path, flag)


def save_answer(answer: Answer, sources: list[Source], out: FileName | None, chart: FileName | None) -> None:
    """Save the table and the chart. The answer has been paid for, so each is tried even if the other fails."""
    has_result = answer.status == "answered" or answer.columns or answer.readings
    failures = []
    for path, content_of in ((out, partial(_result_content, sources)), (chart, _chart_content)):
        if not path:
            continue
        if not has_result and Path(path).suffix.lower() != REPORT_SUFFIX:
            answer.warnings.append(f"{path} was not written, since there is no result.")
            continue
        try:
            save_output(path, content_of(answer, Path(path)))
        except NoChartError as error:
            answer.warnings.append(f"{path} was not written: {error}.")
        except MissingFontError as error:
            failures.append(f"{path} was not written: {error}.")
        except OutputError as error:
            failures.append(str(error))
        else:
            notify(f"Saved {path}")
    if failures:
        raise OutputError("\n".join(failures), answer)


def _result_content(sources: list[Source], answer: Answer, path: Path) -> str | bytes:
    return answer_file(answer, sources, path.suffix)


def _chart_content(answer: Answer, path: Path) -> str | bytes:
    chart = draw_chart(*result_of(answer), path.suffix, answer.question, note_on(answer))
    answer.warnings += [f"In {path}, {omission}. --out writes every value." for omission in chart.omissions]
    return chart.content
