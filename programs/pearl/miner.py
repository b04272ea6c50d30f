"""PEARL's action mining: a library of actions, proposed for the training questions and then reduced."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sourcewise.core.progress import progress
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.module import Module, stage_in
from sourcewise.lm.providers import concurrently
from sourcewise.lm.stage import Stage
from sourcewise.programs.pearl.parsing import actions_in
from sourcewise.programs.pearl.plan import CALCULATE, CONCAT, CONTEXT, Action
from sourcewise.programs.profile import profile_of
from sourcewise.programs.texts import tokens_in, window
from sourcewise.signatures.optimizing import MOST_ACTIONS
from sourcewise.signatures.pearl import SEED_ACTIONS, MineActions, ReduceActions
from sourcewise.sources.documents.splitting import longest_fitting

ACTIONS_FOR_A_QUESTION = 2
ACTIONS_IN_A_SHARD = 80
MOST_ROUNDS = 4
MOST_PARAMETERS = 4
LONGEST_DEFINITION = 300
LONGEST_QUESTION = 600
TOKENS_IN_AN_ACTION = 70


@dataclass(frozen=True)
class MinedActions:
    """The actions at each point of mining: as the model proposed them, the usable ones, and those reduced."""

    proposed: list[Action]
    usable: list[Action]
    reduced: list[Action]


class ActionMiner(Module):
    """Mines reusable actions from questions alone. It runs when a program is compiled, and never for a question."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.propose = Stage(MineActions, f"{place}.propose", reply_tokens=ACTIONS_FOR_A_QUESTION * TOKENS_IN_AN_ACTION)
        self.reduce = Stage(ReduceActions, f"{place}.reduce")
        # DSPy's mark of a frozen module. Prompt optimizers pass over its stages, which no answer's score depends on.
        self._compiled = True

    def forward(self, questions: Sequence[str], library: Sequence[Action], library_size: int) -> MinedActions:
        """Return new actions for these questions, so many that with `library` they are at most `library_size`."""
        names = _proper_names(questions)
        most_new = max(library_size - len(library), 0)

        # 1. Mine: the model sees the seed actions and one question, and proposes the actions that it needs.
        proposed = self._propose_for_each(questions)
        usable = self._usable(proposed, library, names)
        if most_new == 0:
            return MinedActions(proposed, usable, reduced=[])

        # 2. Reduce: in shards, merge synonyms and generalise narrow actions. Repeat while there are too many.
        actions = usable
        for _ in range(MOST_ROUNDS):
            count_before = len(actions)
            merged = []
            for shard in _shards(actions):
                merged += self._reduce_shard(shard, names, halve=count_before > most_new)
            actions = self._usable(merged, library, names)
            if len(actions) <= most_new or len(actions) >= count_before:
                break
        return MinedActions(proposed, usable, reduced=actions[:most_new])

    def _propose_for_each(self, questions: Sequence[str]) -> list[Action]:
        seeds = SourceText(name="actions", text="\n".join(SEED_ACTIONS))
        grammar = _grammar(ACTIONS_FOR_A_QUESTION)
        with progress("Mining actions", len(questions)) as advance:

            def propose(question: str) -> str:
                reply = ""
                with passing_over_a_failed_call():
                    question = clip(question, LONGEST_QUESTION)
                    reply = self.propose(actions=seeds, question=question, grammar=grammar).new_actions
                advance()
                return str(reply)

            replies = concurrently(propose, questions)
        return list(actions_in("\n".join(replies)))

    def _reduce_shard(self, shard: list[Action], names: set[str], *, halve: bool) -> list[Action]:
        """Return the model's shorter list; or the shard as it is, if the reply holds nothing usable."""
        if len(shard) < 2:
            return shard
        most_actions = (len(shard) + 1) // 2 if halve else len(shard)
        # The reply's length depends on the shard, so it is set on a copy of the stage.
        reduce = self.reduce.deepcopy()
        stage_in(reduce).reply_tokens = most_actions * TOKENS_IN_AN_ACTION
        listed = SourceText(name="actions", text=_listed(shard))
        with passing_over_a_failed_call():
            limit = MOST_ACTIONS.format(count=most_actions)
            reply = reduce(actions=listed, most_actions=limit, grammar=_grammar(most_actions))
            return self._usable(actions_in(reply.reduced), [], names) or shard
        return shard

    def _usable(self, actions: Iterable[Action], library: Sequence[Action], names: set[str]) -> list[Action]:
        """Return the well-formed actions with new names and definitions, each once, the most often proposed first."""
        valid = [action for action in actions if _is_well_formed(action)]
        if profile_of(self.propose).filters_mined_actions:
            valid = [action for action in valid if _is_general(action, names)]

        taken = {CONCAT, CALCULATE}
        for action in library:
            taken |= {action.name, action.definition}
        votes = Counter(action.name for action in valid)
        kept = []
        for action in sorted(valid, key=lambda action: -votes[action.name]):
            if action.name not in taken and action.definition not in taken:
                taken |= {action.name, action.definition}
                kept.append(action)
        return kept


def _shards(actions: list[Action]) -> Iterator[list[Action]]:
    """Yield runs of actions that take a fifth of the window. The reply may be as long again, and has a quarter."""
    if not actions:
        return
    most = min(ACTIONS_IN_A_SHARD, len(actions))
    count = max(longest_fitting(most, lambda size: tokens_in(_listed(actions[:size])) <= window() // 5), 1)
    yield actions[:count]
    yield from _shards(actions[count:])


def _is_well_formed(action: Action) -> bool:
    parameters = action.parameters
    return (
        parameters[:1] == (CONTEXT,)
        and len(set(parameters)) == len(parameters) <= MOST_PARAMETERS
        and all(parameter.isidentifier() for parameter in parameters)
        and len(action.definition) <= LONGEST_DEFINITION
    )


def _is_general(action: Action, names: set[str]) -> bool:
    """Tell whether the action serves other questions too.

    A small model writes a question's names in place of parameters, or takes the output field's label for a name.
    """
    ignores_its_parameters = len(action.parameters) > 1 and not _mentions(action, action.parameters[1:])
    names_something_else = _mentions(action, {*names, "X", "Y"} - set(action.parameters))
    holds_another_action = f"({CONTEXT}" in action.definition
    is_named_after_the_label = action.name.removeprefix("NEW_").startswith("ACTION")
    return not (ignores_its_parameters or names_something_else or holds_another_action or is_named_after_the_label)


def _mentions(action: Action, words: Iterable[str]) -> bool:
    """Tell whether the definition has one of the words. Only ASCII continues a word: some scripts have no spaces."""
    return any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", action.definition, re.ASCII) for word in words)


def _proper_names(questions: Sequence[str]) -> set[str]:
    """Return the words that are capitalised inside a sentence, and never written in lower case."""
    text = "\n".join(questions)
    all_words = set(re.findall(r"\w+", text + " " + " ".join(SEED_ACTIONS).lower()))
    inside_sentences = re.findall(r"[\w,] [^\w\s]?(?=(\w+))", text)
    return {word for word in inside_sentences if word[0].isupper() and word.lower() not in all_words}


def _listed(actions: Iterable[Action]) -> str:
    return "\n".join(str(action) for action in actions)


def _grammar(most_actions: int) -> str:
    """Return the grammar of a list of actions, one a line."""
    action = r'[A-Z] [A-Z_]{2,28} "(CTX" (", X" ", Y"?)? ") : " ([^\n. ]+ " "){0,24} [^\n. ]+ [.。]'
    return f'root ::= action ("\\n" action){{0,{max(most_actions - 1, 1)}}}\naction ::= {action}'
