"""Asking the teacher for a stage's new instruction, within its own window and the student's."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import dspy
from gepa.strategies.instruction_proposal import InstructionProposalSignature

from sourcewise.core.sensitive import secrets_in
from sourcewise.core.text import count_words
from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.stage import Stage, retry_config
from sourcewise.optimizers.search import Search
from sourcewise.optimizers.transcripts import Case, fitted, task_of
from sourcewise.programs.profile import profile_of
from sourcewise.programs.texts import tokens_in, window
from sourcewise.scoring.loop import source_key
from sourcewise.signatures.optimizing import (
    A_LENGTH,
    A_PROMPT,
    A_REPLY_FORM,
    A_SMALL_STUDENT,
    A_STAGE,
    MANY_SOURCES,
    ONE_SOURCE,
)

SHARE_OF_THE_WINDOW = 0.125
"""The most of the student's window that an instruction may take from its source."""
GROWTH_ALLOWED = 1.5
TOKENS_IN_A_WORD = 2
WORDS_FROM_A_SMALL_MODEL = 60
WORDS_FOR_A_SMALL_MODEL = 150
MOST_WORDS = 500

UNUSABLE = "cut off or unusable"
UNCHANGED = "no different"
TOO_LONG = "too long for the student's window"
WITH_A_SECRET = "holding a credential or a personal number"


class Proposer:
    """Writes instructions with the teacher, or with none the student, and counts those that it has to discard.

    A capable model gets `preamble`, the prompt of DSPy's own proposer, before that of the signature.
    """

    def __init__(self, search: Search, signature: type[dspy.Signature], preamble: str) -> None:
        self._search = search
        with search.job.teaching():
            self.is_capable = profile_of().name == "capable"
        if self.is_capable:
            signature = signature.with_instructions(f"{preamble}\n\n{signature.instructions}")
        self._write = Stage(signature)
        self._proposed = 0
        self._discarded: Counter[str] = Counter()

    def propose(self, stage: Stage, instruction: str, cases: Sequence[Case], **inputs: Any) -> str | None:
        """Return a new instruction for the stage, from cases in which it followed this one. None is a discard."""
        max_tokens = int(max(window() * SHARE_OF_THE_WINDOW, tokens_in(instruction) * GROWTH_ALLOWED))
        most_words = min(self._words_wanted(stage, instruction), max_tokens // TOKENS_IN_A_WORD)
        setting = [*self._setting(stage, instruction, cases), A_LENGTH.format(words=most_words)]
        inputs.update(setting=setting, instruction=instruction, most_words=most_words)

        proposal = ""
        with self._search.job.teaching(), passing_over_a_failed_call():
            reply = self._write(**fitted(self._write, cases, inputs), **retry_config())
            proposal = _bare(reply.new_instruction)

        self._proposed += 1
        objection = _objection(proposal, instruction, max_tokens)
        if objection:
            self.discard(objection)
            return None
        return proposal

    def discard(self, reason: str, count: int = 1) -> None:
        """Count proposals that did not become candidates."""
        self._discarded += Counter({reason: count})

    @property
    def kept(self) -> int:
        """How many proposals have not been discarded."""
        return self._proposed - self._discarded.total()

    def summary(self) -> str:
        """Return a sentence on what came of the proposals."""
        summary = f"Instructions proposed: {self._proposed}; discarded: {self._discarded.total()}"
        reasons = ", ".join(f"{count} {reason}" for reason, count in self._discarded.most_common())
        if reasons:
            summary += f" ({reasons})"
        return summary

    def _words_wanted(self, stage: Stage, instruction: str) -> int:
        """Return the length to ask for. A longer proposal is still tried, if the student has room for it."""
        words = MOST_WORDS
        if not self.is_capable:
            words = WORDS_FROM_A_SMALL_MODEL
        elif profile_of(stage).name == "small":
            words = WORDS_FOR_A_SMALL_MODEL
        return max(words, int(count_words(instruction) * GROWTH_ALLOWED))

    def _setting(self, stage: Stage, instruction: str, cases: Sequence[Case]) -> list[str]:
        """Return what a capable writer needs to know beyond the cases. A small one would copy it into its reply."""
        if not self.is_capable:
            return []
        places = dict.fromkeys([*self._search.places, stage.place])
        setting = [A_STAGE.format(place=stage.place, places=", ".join(places)), A_PROMPT]
        for case in cases[:1]:
            _, _, form = task_of(case.call).partition(instruction)
            if form.strip():
                setting.append(A_REPLY_FORM.format(form=form.strip()))
        if profile_of(stage).name == "small":
            setting.append(A_SMALL_STUDENT)
        sources = {tuple(source_key(example)) for example in [*self._search.trainset, *self._search.valset]}
        setting.append(ONE_SOURCE if len(sources) == 1 else MANY_SOURCES)
        return setting


def _bare(reply: str) -> str:
    """Return an instruction without the fence or the quotation marks around all of it."""
    reply = reply.strip()
    if reply.startswith("```"):
        return InstructionProposalSignature.output_extractor(reply)["new_instruction"]
    if reply.count('"') == 2 and reply[0] == reply[-1] == '"':
        return reply[1:-1]
    return reply


def _objection(proposal: str, instruction: str, max_tokens: int) -> str:
    """Return why a proposal cannot be tried, or nothing."""
    if not proposal:
        return UNUSABLE
    if proposal.split() == instruction.split():
        return UNCHANGED
    if tokens_in(proposal) > max_tokens:
        return TOO_LONG
    if set(secrets_in(proposal)) - set(secrets_in(instruction)):
        return WITH_A_SECRET
    return ""
