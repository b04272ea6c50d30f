"""`Profile`: all the help that is written by hand for a small model.

A capable model gets none of it, since it would cost tokens or narrow what the model can say.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from functools import cache

import dspy

from sourcewise.lm.context import STAGE_SETTINGS, ProfileSetting
from sourcewise.lm.module import stage_in
from sourcewise.lm.profile import StageProfile, stage_profile


@dataclass(frozen=True, kw_only=True)
class Profile(StageProfile):
    """The help that a model gets. Code asks for the piece that it gives, and never for a model's size."""

    # Documents
    answer_examples: bool = False
    """It sees examples of answers. Left alone it gives several forms in turn, and goes on to questions of its own."""
    checks_for_no_answer: bool = False
    """A second call asks whether an unsupported reply says, in its own words, that nothing was found."""
    evidence_by_code: bool = False
    """It reads passages without numbers and cites none. Code finds the evidence."""
    narrow_scopes: bool = False
    """`auto` offers it fewer reasons to read a whole text, which it is quick to ask for and slow to read."""
    pages_by_length: bool = False
    """In ReadAgent it is not asked where pages end, which would have it read the text twice, one page at a time."""
    pages_from_search: bool = False
    """In ReadAgent's look-up it names one page, and a search supplies the others."""

    # Plans
    short_plans: bool = False
    """It sees example plans and gets half of `max_steps`. Left alone it fills every step, and strays."""
    short_findings: bool = False
    """A step's result is a sentence or so. What it goes on to write is slow, and further from the text."""
    concludes_from_findings: bool = False
    """A last call answers from what the plan's steps found, and the passages behind both help to choose an option."""
    sketches_fields: bool = False
    """For a question on many files it sketches a query, whose columns are the fields to extract."""
    bare_outputs: bool = False
    """It sees steps' outputs as they are: with no headers in findings, and no passages behind a table's figures."""
    filters_mined_actions: bool = False
    """A mined action is dropped if it holds a question's names in place of parameters."""
    scores_plans_by_metric: bool = False
    """Only the metric says whether a plan's answer is right. The model is not asked to compare it with the gold one."""

    # Tables and databases
    worked_examples: bool = False
    """It sees questions with their queries, which code writes on the source's own tables."""
    periods_as_conditions: bool = False
    """Code writes the condition for a year, month or quarter. Left alone it compares dates with the first day."""
    outlines_likely_tables: bool = False
    """Beside demonstrations it sees an outline of the tables that the question is likely to need."""
    sees_only_whole_questions: bool = False
    """A follow-up reaches it as a whole question, without the earlier query, so its prompts stay as it learned them."""
    always_queries_tables: bool = False
    """It is not asked whether to read a table. It would nearly always read, and then cannot count or compare."""

    # Graphs
    guided_graph_choices: bool = False
    """It names the kind of question, and then picks relations and operations from short lists in words."""
    name_examples: bool = False
    """It sees examples of names that are, and are not, the same."""

    # Drawing questions
    leaves_drafts_plain: bool = False
    """It rewords few drawn questions, since it is slow, garbles a long draft and passes some wrong wordings."""


def profile_of(stage: dspy.Module | None = None) -> Profile:
    """Return the profile for a stage, or for a module in its place. With none, it is that of the model in use."""
    own_model = None
    if stage is not None:
        own_model = stage_in(stage).lm
    return _whole_profile(stage_profile(own_model))


def using_profile(setting: ProfileSetting) -> AbstractContextManager[None]:
    """Follow this value of the setting `profile` inside the `with` block. A program does so by itself."""
    return STAGE_SETTINGS.update(profile=setting)


@cache
def _whole_profile(chosen: StageProfile) -> Profile:
    """The small profile has every piece of help, and the capable one has none."""
    pieces = {piece.name: chosen.name == "small" for piece in fields(Profile) if piece.name != "name"}
    return Profile(name=chosen.name, **pieces)
