"""The steps that work on tables, in any program's plan: `EACH` makes one of documents, and `QUERY` runs SQL on some."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sourcewise.core.answer import Answer
from sourcewise.core.certainty import Certainty
from sourcewise.core.errors import InputError, OutageError
from sourcewise.core.evidence import Evidence, QueryEvidence
from sourcewise.core.source import Source
from sourcewise.core.text import clip, fold
from sourcewise.lm.metering import announce, metered, warn
from sourcewise.lm.module import Module
from sourcewise.programs.extract import Extraction, Extractor, ExtractSettings, Field, Row, fields_of
from sourcewise.programs.extract.reusing import FieldReuser, renamed
from sourcewise.programs.extract.spellings import SpellingMatcher, Spellings, respelled
from sourcewise.programs.extract.stage import copies_values
from sourcewise.programs.extract.table import first_doubts
from sourcewise.programs.pearl.doubtful_cells import with_doubts_weighed
from sourcewise.programs.pearl.executor import Task, cells_of, text_of_argument
from sourcewise.programs.pearl.figure_passages import passages_behind_figures
from sourcewise.programs.pearl.file_table import table_of_files
from sourcewise.programs.pearl.joined_names import NearNames, Pair, judged, near_names, with_spellings
from sourcewise.programs.pearl.misreading import chance_of_the_same_result
from sourcewise.programs.pearl.plan import CONTEXT, EACH, PLACEHOLDER, StepError, Variable, plain_text
from sourcewise.programs.pearl.tables import (
    OutputTable,
    TableAnswer,
    as_database,
    table_of,
    with_truth_values,
)
from sourcewise.programs.profile import profile_of
from sourcewise.programs.queries import result_of
from sourcewise.programs.structgpt.sql import SqlWriter
from sourcewise.signatures.pearl import A_TEXT_OUTPUT
from sourcewise.signatures.table_steps import A_RESPELLED_NAME, NAMES_ARE_MATCHED
from sourcewise.sources.documents.document import Document
from sourcewise.sources.opening import files_of
from sourcewise.sources.sql.tabular import Tabular
from sourcewise.sources.tables.combining import Combined

LONGEST_LIST_OF_FILES = 300
DOCUMENT_SUFFIXES = (".pdf", ".doc", ".docx")
PLAIN_TEXT_SUFFIX = ".txt"


class TableSteps(Module):
    """Carries out the steps whose inputs or outputs are tables. No prompt holds their rows."""

    def __init__(self, settings: ExtractSettings, sql: SqlWriter) -> None:
        super().__init__()
        self.extractor = Extractor(settings)
        self.reuse = FieldReuser()
        self.match_spellings = SpellingMatcher()
        self.sql = sql
        self.show_values = sql.settings.show_values

    def forward(self, task: Task, sources: Sequence[Source]) -> Answer:
        """Carry out an `EACH` or a `QUERY` step. An input with no answer is passed on."""
        unanswered = task.unanswered_input()
        if unanswered is not None:
            return unanswered
        if task.step.action == EACH:
            return self._extract(task, sources)
        return self._query(task, sources)

    def _extract(self, task: Task, sources: Sequence[Source]) -> Answer:
        """Return a table with a row for each document, and a column for each of the step's fields."""
        documents = [source for source in sources if isinstance(source, Document)]
        arguments = [argument for argument in task.step.arguments if argument != Variable(CONTEXT)]
        try:
            fields = fields_of([text_of_argument(argument, task.inputs) for argument in arguments])
        except InputError as error:
            raise StepError(task.step, f"has no usable fields. {error}") from None
        _check_none_is_mistaken_for_rows(documents, sources)
        announce(f"Reading each of {len(documents):,} files")
        fields_read: list[Field] = self.reuse(self.extractor, documents, fields)
        with metered() as meter:
            extraction = renamed(self.extractor(documents, fields_read), fields)

        # A count or a total of the other files would pass for that of all.
        for row in extraction.failed:
            if row.met_outage:
                raise OutageError(f"{row.file} was not read. {row.error} Ask again: what the other files gave is kept.")
        if len(extraction.failed) == len(documents):
            raise StepError(task.step, f"could read no file. {extraction.failed[0].error}")

        extraction = replace(extraction, rows=[*extraction.rows, *_rows_of_unopened_documents(documents)])
        spellings: Spellings = self.match_spellings(extraction)
        extraction = respelled(extraction, spellings)

        answer = TableAnswer(**extraction.to_answer())
        is_weighed = copies_values(self.extractor.extract) and meter.certainty.is_known
        answer.table = table_of_files(extraction, file_last=profile_of().worked_examples, may_be_misread=is_weighed)
        notes = [
            *_empty_cells_in_words(extraction),
            *_reuse_in_words(fields, fields_read),
            *_spellings_in_words(spellings.values()),
        ]
        others = _others_in_their_folder(documents, sources)
        if others:
            notes.append(f"Not among them, since they are not documents: {clip(others, LONGEST_LIST_OF_FILES)}.")
        answer.caveat = " ".join([answer.caveat, *notes])
        # The doubts about cells are in the table, since it is a later step that decides whether they matter.
        answer.warnings = first_doubts([f"{row.file}: {doubt}" for row in extraction.rows for doubt in row.warnings])
        return answer

    def _query(self, task: Task, sources: Sequence[Source]) -> Answer:
        """Put the step's question to a database whose tables are its inputs."""
        question = _question_on_tables(task)
        tables = {name: table_of(output, sources) for name, output in task.inputs.items()}
        cells = cells_of(task.inputs.values())
        passages = ""
        if self.show_values and not profile_of().bare_outputs:
            passages = passages_behind_figures(cells)

        with metered(holds_warnings=True) as meter:
            answer, near = self._ask_tables(task, tables, question, passages, sources)

        # If the query compares names that its tables write differently, give them one spelling and ask again.
        in_place_of: dict[str, str] = {}
        undecided = list(near.pairs)
        if near.pairs and self.show_values:
            in_place_of, undecided = judged(near, self.match_spellings.compare)
        if in_place_of:
            tables = with_spellings(tables, near.columns, in_place_of)
            with metered(holds_warnings=True) as meter:
                answer, _ = self._ask_tables(task, tables, _with_new_names(question, in_place_of), passages, sources)
            answer.caveat = " ".join([*_spellings_in_words([in_place_of]), answer.caveat]).strip()
        for warning in meter.warnings:
            warn(warning)
        if undecided:
            answer.warnings.append(_undecided_in_words(undecided))

        answer.question = question
        # A later step needs to know where these values are from: for their units, and to keep secrets hidden.
        for output in task.inputs.values():
            answer.evidence += _files_in_the_result_first(output, answer)
        if cells:
            answer["cells"] = cells
        return answer

    def _ask_tables(
        self, task: Task, tables: Mapping[str, OutputTable], question: str, caption: str, sources: Sequence[Source]
    ) -> tuple[Answer, NearNames]:
        """Return one query's answer, and the names that the query may have failed to match."""
        seconds = max((source.guard.seconds for source in sources if isinstance(source, Tabular)), default=None)
        with as_database(tables, seconds, caption) as database:
            answer: Answer = self.sql([database], question, [])
            if not answer.columns:
                raise StepError(task.step, f"cannot be answered from {database.name}. {answer.caveat}")
            queries = [item.as_written for item in answer.evidence if isinstance(item, QueryEvidence)]
            near = near_names(queries, tables, database, _extracted_texts(task))
            answer = with_doubts_weighed(with_truth_values(answer, database), tables, database)
        if any(table.misread_shares for table in tables.values()):
            chance = chance_of_the_same_result(queries, tables, seconds)
            answer.certainty = Certainty.of_all([answer.certainty, Certainty.of_chance(chance)])
        return answer, near


def _extracted_texts(task: Task) -> set[str]:
    """Return the texts that were taken from files for a step's inputs."""
    return {cell["value"] for cell in cells_of(task.inputs.values()) if isinstance(cell["value"], str)}


def _rows_of_unopened_documents(documents: list[Document]) -> list[Row]:
    """Return a row with its error for each damaged or locked document of the folder, but not for a picture."""
    suffixes = {*DOCUMENT_SUFFIXES, *(Path(document.name).suffix.lower() for document in documents)}
    rows = []
    for document in documents:
        for path, error in document.skipped_files.items():
            if path.suffix.lower() in suffixes and path.is_file() and path.stat().st_size:
                rows.append(Row(path.name, error=error))
    return rows


def _empty_cells_in_words(extraction: Extraction) -> list[str]:
    """Return a sentence for each field that some files have no value of, since a query passes over those."""
    sentences = []
    for field in extraction.fields:
        empty = sum(row.cell(field.name).status == "missing" for row in extraction.rows if not row.error)
        if empty:
            sentences.append(f"{field.name} is empty for {empty:,} of them.")
    return sentences


def _reuse_in_words(fields: Sequence[Field], fields_read: Sequence[Field]) -> list[str]:
    """Return a sentence for each field that was read in the words of an earlier question's."""
    sentences = []
    for field, read in zip(fields, fields_read, strict=True):
        if read != field:
            sentences.append(f"{field.name} is what was read earlier as {read.description or read.name!r}.")
    return sentences


def _spellings_in_words(spellings: Iterable[Mapping[str, str]]) -> list[str]:
    """Return a sentence on the values that were taken for others, if any were."""
    changes = []
    for in_place_of in spellings:
        changes += [f"{written!r} as {shortest!r}" for written, shortest in in_place_of.items()]
    if not changes:
        return []
    return [f"Took {clip(', '.join(changes), LONGEST_LIST_OF_FILES)}."]


def _undecided_in_words(pairs: Sequence[Pair]) -> str:
    listed = clip("; ".join(f"{first!r} and {second!r}" for first, second in pairs), LONGEST_LIST_OF_FILES)
    return f"Rows may lack their partners, since it is not known whether these names are the same: {listed}."


def _with_new_names(question: str, in_place_of: Mapping[str, str]) -> str:
    """Return the question with a line on the matched names, and on those of them that it gives in another spelling."""
    notes = [NAMES_ARE_MATCHED]
    for written, shortest in in_place_of.items():
        if fold(written) in fold(question):
            notes.append(A_RESPELLED_NAME.format(written=written, shortest=shortest))
    return f"{question}\n{' '.join(notes)}"


def _check_none_is_mistaken_for_rows(documents: list[Document], sources: Sequence[Source]) -> None:
    """Refuse a text file that lies among the documents and opens as rows, as a form of two columns does.

    It may be one of the documents or a table about them, and a count would be wrong under the other reading.
    """
    folders = {path.parent for path in files_of(documents)}
    for other in _other_kinds(sources):
        for path in files_of([other]):
            if path.suffix.lower() == PLAIN_TEXT_SUFFIX and path.parent in folders:
                raise InputError(
                    f"{other.name} lies among the documents, and opens as a {other.kind}. "
                    "If it is one of them, add --kind document. If not, move it to another folder."
                )


def _others_in_their_folder(documents: list[Document], sources: Sequence[Source]) -> str:
    """Name the files that lie among the documents and are of another kind."""
    paths = {path for document in documents for path in document.paths}
    return ", ".join(source.name for source in _other_kinds(sources) if not paths.isdisjoint(source.paths))


def _other_kinds(sources: Sequence[Source]) -> list[Source]:
    """Return the sources that are not documents, with each file of a combined database by itself."""
    others: list[Source] = []
    for source in sources:
        if isinstance(source, Combined):
            others += source.members
        elif not isinstance(source, Document):
            others.append(source)
    return others


def _files_in_the_result_first(output: Answer, result: Answer) -> list[Evidence]:
    """Return an output's evidence, starting with that of the files which the result names, or quotes a text of."""
    texts: set[str] = set()
    for row in result_of(result).rows:
        texts.update(cell for cell in row if isinstance(cell, str))
    named = {cell["file"] for cell in output.get("cells", ()) if not texts.isdisjoint([cell["file"], cell["value"]])}
    return sorted(output.evidence, key=lambda item: item.source not in named)


def _question_on_tables(task: Task) -> str:
    """Return the question with a single value in place of its `{name}`, and with any other output as a table's name.

    What a document said follows it, since only the model can tell which amount or name a sentence gives.
    """

    def fill(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name in task.inputs and len(task.inputs[name].values) != 1:
            return name
        return text_of_argument(placeholder[0], task.inputs)

    *tables, question = task.step.arguments
    lines = [PLACEHOLDER.sub(fill, plain_text(question))]
    for name, output in task.inputs.items():
        if output.is_free_text and Variable(name) in tables:
            lines.append(A_TEXT_OUTPUT.format(name=name, text=output.answer))
    return "\n".join(lines)
