"""Follow-up questions: the earlier turns of a conversation, and the whole question that a follow-up stands for."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import dspy

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError
from sourcewise.core.evidence import Evidence, as_data
from sourcewise.core.sensitive import Placeholders, secrets_of
from sourcewise.core.source import Source
from sourcewise.core.text import clip, one_line, well_formed
from sourcewise.lm.context import STAGE_SETTINGS
from sourcewise.programs.profile import profile_of
from sourcewise.signatures.conversation import A_TURN, AN_EARLIER_TURN, ITS_CAVEAT, ITS_QUERY
from sourcewise.sources.sql.secrets import stored_secrets, stored_secrets_among
from sourcewise.sources.sql.tabular import Tabular

MOST_TURNS = 6
MOST_QUERIES = 3
LONGEST_TEXT = 400
LONGEST_QUERY = 1500
_BETWEEN_VALUES = re.compile(r"[,;|\n]")
History: TypeAlias = Sequence[Any] | dspy.History | None
"""Earlier answers, pairs of a question and its answer, or mappings with those two keys."""


@dataclass(frozen=True)
class FollowUp:
    """What the user's words mean, in the light of the earlier turns."""

    question: str
    """The question in words that need no earlier turn."""
    earlier_turn: str = ""
    """The turn that it builds on, with its queries and caveat."""
    files: dict[str, str] = field(default_factory=dict)
    """The `chart` and `out` files that it asks for."""
    repeated: Answer | None = None
    """The last answer, if all that is asked for is a file of it."""
    secrets: tuple[str, ...] = ()
    """The sensitive values that the question has taken from earlier answers."""

    def answer_by(
        self, method: Callable[..., Answer], sources: list[Source], question: str, choices: list[str]
    ) -> Answer:
        """Answer by this method, whose stages see the earlier turn beside the user's own definitions."""
        if self.repeated is not None:
            answer = self.repeated.copy(steps=list(self.repeated.steps), warnings=list(self.repeated.warnings))
        else:
            definitions = "\n\n".join(filter(None, [STAGE_SETTINGS.get().glossary, self.earlier_turn]))
            with STAGE_SETTINGS.update(glossary=definitions):
                answer = method(sources, question, choices)
        if self.files:
            answer.requested_files = self.files
        if self.secrets:
            answer.secrets = [*answer.secrets, *self.secrets]
        return answer


def read_follow_up(asked: str, history: History, sources: Sequence[Source], rewrite: dspy.Module) -> FollowUp:
    """Have the model say what a follow-up asks. With no history, the question is whole already."""
    placeholders = Placeholders(asked)
    turns = turns_of(history, placeholders, sources)
    if not turns:
        return FollowUp(asked)
    reply = rewrite(earlier_turns=turns, follow_up=asked)
    named = {"chart": reply.get("chart"), "out": reply.get("save")}
    files = {kind: name for kind, name in named.items() if name}
    last = _last_turns(history)[-1]
    if files and reply.get("same_result") and isinstance(last, Answer):
        return FollowUp(last.question, files=files, repeated=last)

    question: str = placeholders.reveal(reply.whole_question)
    earlier_turn = ""
    if question != asked and _workings(last) and not profile_of().sees_only_whole_questions:
        earlier_turn = AN_EARLIER_TURN.format(turns[-1])
    secrets = [str(value) for value in placeholders.hidden_values() if str(value) in question]
    return FollowUp(question, earlier_turn, files, secrets=tuple(secrets))


def turns_of(history: History, placeholders: Placeholders | None = None, sources: Sequence[Source] = ()) -> list[str]:
    """Return the last few turns, the oldest first, with stand-ins for the secrets in their answers."""
    placeholders = placeholders or Placeholders("")
    return [_in_words(turn, placeholders, sources) for turn in _last_turns(history)]


def _last_turns(history: History) -> list[Any]:
    if isinstance(history, dspy.History):
        history = history.messages
    return list(history or ())[-MOST_TURNS:]


def _in_words(turn: Any, placeholders: Placeholders, sources: Sequence[Source]) -> str:
    question, answer = _question_and_answer(turn)
    secrets = set()
    if isinstance(answer, Mapping | dspy.Example):
        secrets = secrets_of(answer) | _disguised_secrets(answer, sources)
        answer = answer.get("answer", answer)
    values = [value.strip() for value in _BETWEEN_VALUES.split(str(answer))]
    secrets |= stored_secrets(sources, values)
    # A conclusion follows the values on a line of its own, and must outlast a long list of them.
    listed, _, conclusion = placeholders.hide_text(str(answer), secrets).partition("\n")
    safe_answer = f"{_shortened(listed)} {_shortened(conclusion)}".strip()
    safe_question = _shortened(placeholders.hide_text(str(question), secrets))
    lines = [A_TURN.format(question=safe_question, answer=safe_answer)]
    lines += [clip(one_line(placeholders.hide_text(line, secrets)), LONGEST_QUERY) for line in _workings(turn)]
    return well_formed("\n".join(lines))


def _workings(turn: Any) -> list[str]:
    """Return a line for each query behind an answer, and one for its caveat. A bare pair has neither."""
    if not isinstance(turn, Mapping | dspy.Example):
        return []
    lines = [ITS_QUERY.format(query["sql"]) for query in _queries(turn)[:MOST_QUERIES]]
    if turn.get("caveat"):
        lines.append(ITS_CAVEAT.format(turn["caveat"]))
    return lines


def _queries(turn: Any) -> list[Mapping[str, Any]]:
    """Return the fields of each query in an answer's evidence."""
    items = [as_data(item) if isinstance(item, Evidence) else item for item in turn.get("evidence") or ()]
    return [item for item in items if isinstance(item, Mapping) and item.get("kind") == "query"]


def _disguised_secrets(turn: Any, sources: Sequence[Source]) -> set[str]:
    """Return the secrets that an answer's queries gave under other names. Its conclusion may quote any of them."""
    secrets: set[str] = set()
    for query in _queries(turn):
        for source in sources:
            if isinstance(source, Tabular) and source.name == query.get("source"):
                secrets |= stored_secrets_among(source, query["rows"])
    return secrets


def _question_and_answer(turn: Any) -> tuple[Any, Any]:
    if isinstance(turn, Mapping | dspy.Example) and "question" in turn and "answer" in turn:
        return turn["question"], turn
    if isinstance(turn, tuple | list) and len(turn) == 2:
        return turn[0], turn[1]
    raise InputError("`history` is a list of earlier answers, or of pairs of a question and its answer.")


def _shortened(text: str) -> str:
    return clip(one_line(text), LONGEST_TEXT)
