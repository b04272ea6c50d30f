"""Finding the calls to learn from, by running the program with a tutor in the place of its model.

The tutor replies with a label where `labels` found one. For other calls it asks the teacher, or else the model itself,
and keeps those replies only if the answer is right. So every prompt is the one that the program really sends.
"""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import dspy

from sourcewise.core.errors import SourcewiseError
from sourcewise.core.evidence import QueryEvidence
from sourcewise.core.progress import progress
from sourcewise.core.text import words
from sourcewise.core.threads import as_finished
from sourcewise.lm.context import EXPERIMENT
from sourcewise.lm.formatting.prompts import source_in
from sourcewise.lm.halting import halting_on_fatal_errors
from sourcewise.lm.providers import resolve_model, threads_for
from sourcewise.lm.stage import Stage
from sourcewise.local.training import Lesson
from sourcewise.optimizers.finetune.mistakes import SHARES_SPOILT, mistake_in
from sourcewise.optimizers.finetune.targets import as_people_write, without_aliases
from sourcewise.optimizers.job import Job
from sourcewise.optimizers.labels import demos_by_stage
from sourcewise.optimizers.pools import Demo
from sourcewise.optimizers.search import calls_left
from sourcewise.programs.base import Program
from sourcewise.programs.documents import AnswerStage
from sourcewise.programs.extract import Field
from sourcewise.programs.extract.stage import VALUE, FieldStage, outputs_for
from sourcewise.programs.pearl.planner import PlanStage
from sourcewise.programs.places import is_for_memory
from sourcewise.programs.queries import query_and_caveat
from sourcewise.programs.structgpt import SqlWriter
from sourcewise.scoring.examples import case_of
from sourcewise.scoring.loop import by_source, source_key
from sourcewise.signatures.documents import THE_EXCERPT
from sourcewise.sources.sql.tabular import Tabular

SQL_SIGNATURES = ("WriteSql", "RepairSql", "ReviewSql")

Labels = dict[str, list[Demo]]
"""What the stages should say about one source's questions, by place."""


class _NoReplyError(Exception):
    """The tutor has no label for a call, and may ask no model."""


class Asked(NamedTuple):
    """A call that a model answered."""

    stage: Stage
    lesson: Lesson
    prediction: dspy.Prediction


@dataclass
class Tutor:
    """Answers the stages' calls for one question, and notes each as a lesson."""

    labels: Labels
    trains: bool
    """Whether the stages will have an adapter, and so do without the help that one replaces."""
    lm: dspy.BaseLM | None = None
    """The model that is asked where there is no label."""
    mistakes: Mapping[str, Demo] = field(default_factory=dict)
    """Replies to give at these places, and not to learn."""
    labelled: list[Lesson] = field(default_factory=list)
    asked: list[Asked] = field(default_factory=list)

    def reply(self, stage: Stage, inputs: dict[str, Any]) -> dspy.Prediction:
        """Return the outputs of one call."""
        if stage.place in self.mistakes:
            return stage.lesson(self.mistakes[stage.place], **inputs)[1]
        if not _can_learn(stage):
            return self._ask(stage, inputs)

        label = self._label_for(stage, inputs)
        if label:
            with suppress(ValueError):  # it is not among this call's options
                lesson, prediction = stage.lesson(label, **inputs)
                # A label cites the excerpt of its demonstration, where this call would need a passage's number.
                if THE_EXCERPT not in prediction.values():
                    self.labelled.append(lesson)
                    return prediction

        prediction = self._ask(stage, {**inputs, "lm": self.lm})
        with suppress(ValueError):  # a teacher may reply in a way that the student cannot
            lesson, _ = stage.lesson(dict(prediction.items()), **inputs)
            self.asked.append(Asked(stage, lesson, prediction))
        return prediction

    def _ask(self, stage: Stage, inputs: dict[str, Any]) -> dspy.Prediction:
        if self.lm is None:
            raise _NoReplyError
        with EXPERIMENT.update(tutor=None):
            return Stage.forward(stage, **inputs)

    def _label_for(self, stage: Stage, inputs: dict[str, Any]) -> Demo | None:
        """Return the label of this call. Of a stage that is called repeatedly, that is the one most like its inputs."""

        def differences(label: Demo) -> int:
            return sum(label[name] != inputs[name] for name in inputs.keys() & label.keys())

        fitting = [label for label in self.labels.get(stage.place, []) if _fits(label, stage, inputs)]
        return min(fitting, key=differences, default=None)


def _can_learn(stage: Stage) -> bool:
    """Tell whether a stage is taught. A stored memory must be the student's own, and a stage may have another model."""
    has_another_model = stage.lm and stage.lm is not resolve_model()
    return not has_another_model and not is_for_memory(stage.place)


def _fits(label: Demo, stage: Stage, inputs: dict[str, Any]) -> bool:
    """Tell whether a label is a whole reply to this call, and rests on no text that the call does not show."""
    if label.get("question") != inputs.get("question"):
        return False
    outputs = inputs.get("signature", stage.signature).output_fields
    if any(output.is_required() and name not in label for name, output in outputs.items()):
        return False
    if isinstance(stage, AnswerStage | FieldStage):
        return set(words(label["excerpt"])) <= set(words(source_in(inputs)))
    return True


@dataclass
class Found:
    """The lessons of a training set, and how many questions gave theirs in each way."""

    lessons: list[Lesson] = field(default_factory=list)
    labelled: int = 0
    answered: int = 0
    """The questions for which a model was asked, and was right."""


@halting_on_fatal_errors()  # as in any optimizer, no further samples are drawn
def find_lessons(program: Program, job: Job, *, trains: bool) -> Found:
    """Return the lessons of the job's training questions. See `Tutor` for `trains`."""
    labels = _labels_by_source(program, job.trainset)
    generator = random.Random(job.seed)
    unmended = _without_mending(program)
    found = Found()
    unfinished = []
    with progress("Writing out the labelled calls", len(job.trainset)) as advance:
        for example in by_source(job.trainset):
            own_labels = labels[tuple(source_key(example))]
            tutor = Tutor(own_labels, trains)
            if tutored(program, example, tutor) is None:
                unfinished.append((example, tutor.labelled))
            if tutor.labelled:
                found.labelled += 1
                found.lessons += tutor.labelled
                found.lessons += corrections(unmended, example, own_labels, generator, trains=trains)
            advance()

    def lessons_from_a_model(question: tuple[dspy.Example, list[Lesson]]) -> list[Lesson]:
        example, known = question
        if calls_left(job) <= 0:
            return []
        tutor = Tutor(labels[tuple(source_key(example))], trains, lm=job.teacher or resolve_model())
        answer = tutored(program, example, tutor)
        if answer is None or not job.is_right(example, answer):
            return []
        reached_now = [lesson for lesson in tutor.labelled if lesson not in known]
        return _without_failed_attempts(tutor.asked, answer) + reached_now

    # A question with no label at all has the most to add.
    unfinished.sort(key=lambda question: bool(question[1]))
    threads = threads_for(job.teacher or resolve_model())
    for lessons in as_finished(lessons_from_a_model, unfinished, threads):
        found.answered += bool(lessons)
        found.lessons += lessons
    return found


def _without_failed_attempts(calls: list[Asked], answer: dspy.Prediction) -> list[Lesson]:
    """Return the lessons of a right answer's calls, but for the queries and plans that were set aside on the way."""
    queries = {item.as_written for item in answer.evidence if isinstance(item, QueryEvidence)}
    last_at = {call.stage.place: call for call in calls}
    lessons = []
    for call in calls:
        if call.stage.name in SQL_SIGNATURES:
            sql, _ = query_and_caveat(call.prediction)
            if sql and sql not in queries:
                continue
        if isinstance(call.stage, PlanStage) and call is not last_at[call.stage.place]:
            continue
        lessons.append(call.lesson)
    return lessons


def tutored(program: Program, example: dspy.Example, tutor: Tutor) -> dspy.Prediction | None:
    """Return the program's answer under this tutor, or None if it came to none."""
    try:
        with EXPERIMENT.update(tutor=tutor):
            answer: dspy.Prediction = program(**example.inputs())
            return answer
    except _NoReplyError:
        return None
    except SourcewiseError as error:
        if error.ends_run:
            raise
        return None


def corrections(
    program: Program, example: dspy.Example, labels: Labels, generator: random.Random, *, trains: bool
) -> list[Lesson]:
    """Return lessons in repairing and reviewing, from a few mistakes that are made in the question's query.

    The program must not mend queries, or code would put a mistake right before the model sees it.
    """
    case = case_of(example)
    if not isinstance(case.source, Tabular):
        return []
    lessons = []
    for place in _places_that_write_sql(program):
        for label in labels.get(place, []):
            if label["question"] != case.question:
                continue
            for spoiler, share in SHARES_SPOILT.items():
                mistake = generator.random() < share and mistake_in(case.source, label["sql"], spoiler, generator)
                if mistake:
                    tutor = Tutor(labels, trains, mistakes={place: {"sql": mistake}})
                    tutored(program, example, tutor)
                    lessons += tutor.labelled[-1:]
    return lessons


def labels_for(program: Program, examples: Sequence[dspy.Example]) -> Labels:
    """Return the labels of one source's questions. A right query is also the reply to a repair and to a review."""
    labels: Labels = demos_by_stage(program, examples)
    source = case_of(examples[0]).source
    for place in _places_that_write_sql(program):
        for label in labels.get(place, []):
            assert isinstance(source, Tabular)
            label["sql"] = as_people_write(source, without_aliases(source, label["sql"]))
        writer, _, _ = place.rpartition(".")
        labels[f"{writer}.repair"] = labels.get(place, [])
        labels[f"{writer}.review"] = labels.get(place, [])
    for place, stage in program.stages().items():
        if isinstance(stage, FieldStage):
            labels[place] = [_under_its_fields_name(demo) for demo in labels.get(place, [])]
    return labels


def _under_its_fields_name(demo: Demo) -> Demo:
    """Return an extracted cell's demonstration with the outputs that a call for its field has."""
    return {"excerpt": demo["excerpt"], **outputs_for(Field.parse(demo["field"]), demo[VALUE])}


def _labels_by_source(program: Program, trainset: Sequence[dspy.Example]) -> dict[tuple[str, ...], Labels]:
    examples_by_source = defaultdict(list)
    for example in trainset:
        examples_by_source[tuple(source_key(example))].append(example)
    labels = {}
    with progress("Finding labels", len(trainset)) as advance:
        for key, examples in examples_by_source.items():
            labels[key] = labels_for(program, examples)
            advance(len(examples))
    return labels


def _places_that_write_sql(program: Program) -> list[str]:
    return [place for place, stage in program.stages().items() if stage.name == "WriteSql"]


def _without_mending(program: Program) -> Program:
    """Return a copy in which every failed query reaches the model."""
    copied: Program = program.deepcopy()
    for _, writer in copied.named_sub_modules(SqlWriter):
        writer.settings = writer.settings.model_copy(update={"mend": False})
    return copied
