"""Questions on all of a collection, by the shortest plan: the same fields from each file, and then one query."""

import re
from collections.abc import Sequence

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source, SourceText
from sourcewise.core.text import clip, first_words
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError
from sourcewise.lm.module import Module, stage_in
from sourcewise.lm.stage import Stage
from sourcewise.programs.pearl.executor import Execution, execute, execute_until_one_runs
from sourcewise.programs.pearl.plan import EACH, QUERY, Plan, Step, Variable, plain_text
from sourcewise.programs.pearl.planner import PlanSettings
from sourcewise.programs.pearl.sketch_checks import certainty_given_idle_fields, in_files_but_in_no_cell
from sourcewise.programs.pearl.sketching import FieldSketcher, Needs
from sourcewise.programs.pearl.table_steps import LONGEST_LIST_OF_FILES, TableSteps
from sourcewise.programs.profile import profile_of
from sourcewise.signatures.each_file import (
    A_COLLECTION,
    AIM_EXAMPLES,
    AIMS_AT_A_PART,
    FIELD_EXAMPLES,
    ChooseFileAim,
    NameFields,
)
from sourcewise.signatures.sketching import NO_FIELD_HOLDS, WITH_CONDITIONS
from sourcewise.sources.documents.document import Document

TABLE = "documents"
"""The table's name, which the stage that writes SQL sees."""
FILES_NAMED = 5
OPENING_WORDS = 120
TOKENS_FOR_FIELDS = 400
# A field on a line of its own, with any marks of a list or of code around it.
_FIELD = re.compile(r"^[-*•\d.) \t]*[`\"]?(\w[\w ]*?)[ \t]*(:[ \t]*\w+)?[ \t]*=[ \t]*(.*?)[`\"]?[ \t]*$", re.MULTILINE)


class EachFile(Module):
    """Answers a question that needs every file, as a count, a ranking or a total does."""

    def __init__(self, settings: PlanSettings, tables: TableSteps, place: str = "document.each_file") -> None:
        super().__init__()
        self.settings = settings
        self.choose_aim = Stage(
            ChooseFileAim, f"{place}.choose_aim", shows=("question",), k=settings.demos, examples=AIM_EXAMPLES
        )
        self.name_fields = Stage(
            NameFields,
            f"{place}.name_fields",
            shows=("question",),
            k=settings.demos,
            reply_tokens=TOKENS_FOR_FIELDS,
            examples=FIELD_EXAMPLES,
        )
        self.sketch_fields = FieldSketcher(place, settings.demos)
        self.tables = tables

    def forward(
        self, documents: list[Document], question: str, choices: list[str], rejected_plans: Sequence[str] = ()
    ) -> Answer:
        """Name the fields that the question needs, extract them from each document, and query that table."""
        sketched = Needs()
        if not rejected_plans and self._sketches_first():
            sketched = self.sketch_fields(documents, _described(documents), question)
        execution = self._execute(documents, question, sketched, rejected_plans)

        # A sketch may look for a town among the tenants' names, and its count of 0 would pass for the answer.
        unfound = in_files_but_in_no_cell(sketched.texts, documents, execution)
        if unfound and not execution.set_aside:
            failure = NO_FIELD_HOLDS.format(plan=execution.plan, texts=", ".join(unfound))
            execution = self._execute(documents, question, Needs(), [failure])

        answer = execution.full_answer(choices)
        if sketched.fields:
            answer.certainty = certainty_given_idle_fields(answer)
        return answer

    def suits(self, documents: list[Document], question: str) -> bool:
        """Ask the model whether the question needs something from every one of several files."""
        if len(documents) < 2:
            return False
        try:
            aim = self.choose_aim(files=_described(documents), question=question).aim
        except (*UNUSABLE_REPLY, WindowError):
            return False
        return aim not in AIMS_AT_A_PART

    def _execute(
        self, documents: list[Document], question: str, sketched: Needs, rejected_plans: Sequence[str]
    ) -> Execution:
        """Run the plan for the sketched fields. If there are none, or that fails, have the model list the fields."""

        def write_plan(failed_runs: list[str]) -> Plan:
            if sketched.fields and not failed_runs:
                return _plan_for(sketched, question)
            failures = "\n\n".join([*rejected_plans, *failed_runs])
            reply = self.name_fields(files=_described(documents), question=question, plans_that_failed=failures)
            return _plan_for(Needs(_fields_in(reply.needed_fields)), question)

        def run_plan(plan: Plan) -> Execution:
            return execute(plan, lambda task: self.tables(task, documents))

        return execute_until_one_runs(write_plan, run_plan, self.settings.attempts)

    def _sketches_first(self) -> bool:
        """Tell whether the model is small, and has not been taught to name fields rather than to sketch."""
        naming = stage_in(self.name_fields)
        is_taught = naming.demos or naming.lora or naming.signature.instructions != NameFields.instructions
        return profile_of(naming).sketches_fields and (self.sketch_fields.has_demos or not is_taught)


def partial_coverage(answer: Answer, sources: Sequence[Source]) -> list[str]:
    """Return a sentence on how many files an answer rests on, if it read passages of only some of them."""
    files_read = {passage["source"] for passage in answer.read or ()}
    if answer.read is None or len(sources) < 2 or len(files_read) == len(sources):
        return []
    return [f"Read passages of {len(files_read):,} of the {len(sources):,} files"]


def fields_behind(plan: Plan) -> str:
    """Return the reply of `NameFields` that makes this plan; or nothing, if it has other steps."""
    if [step.action for step in plan.steps] not in ([EACH], [EACH, QUERY]) or plan.new_actions:
        return ""
    return "\n".join(plain_text(field) for field in plan.steps[0].arguments if isinstance(field, str))


def _plan_for(needs: Needs, question: str) -> Plan:
    extract = Step(TABLE, EACH, tuple(needs.fields))
    if needs.conditions:
        question = WITH_CONDITIONS.format(question=question, conditions=" AND ".join(needs.conditions))
    query = Step("answer", QUERY, (Variable(TABLE), question))
    return Plan((extract, query))


def _fields_in(reply: str) -> list[str]:
    """Return the fields in a reply. Of a name that comes twice, the first counts."""
    fields: dict[str, str] = {}
    for name, typed, description in _FIELD.findall(reply):
        fields.setdefault(name.casefold(), f"{name}{typed}={description}")
    return list(fields.values())


def _described(documents: list[Document]) -> SourceText:
    """Return how many files there are, some of their names, and how the first begins."""
    names = clip(", ".join(document.name for document in documents[:FILES_NAMED]), LONGEST_LIST_OF_FILES)
    opening = first_words(documents[0].text, OPENING_WORDS)
    return SourceText(name="files", text=A_COLLECTION.format(count=len(documents), names=names, opening=opening))
