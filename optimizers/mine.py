"""`mine`: PEARL's library of actions, mined from the training questions alone and then reduced."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from sourcewise.core.progress import progress
from sourcewise.core.source import SourceText
from sourcewise.core.text import clip
from sourcewise.core.threads import as_finished
from sourcewise.lm.errors import passing_over_a_failed_call
from sourcewise.lm.parts import stage_in
from sourcewise.lm.providers import resolve_model, threads_for
from sourcewise.lm.stage import Stage
from sourcewise.lm.tokens import is_small
from sourcewise.optimizers.base import Optimizer
from sourcewise.optimizers.job import Job, UnsuitedError
from sourcewise.programs.base import Program
from sourcewise.programs.pearl.parsing import actions_in, parse_action
from sourcewise.programs.pearl.plan import CALCULATE, CONCAT, CONTEXT, Action
from sourcewise.programs.pearl.planner import LIBRARY
from sourcewise.programs.pearl.program import PlanAndExecute
from sourcewise.programs.texts import tokens_in, window
from sourcewise.signatures.pearl import SEED_ACTIONS, MineActions, ReduceActions
from sourcewise.sources.documents.splitting import longest_fitting

SHARE_FOR_MINING = 0.8
SHARD = 80
MOST_ROUNDS = 4
MOST_PARAMETERS = 4
LONGEST_DEFINITION = 300
TOKENS_IN_AN_ACTION = 70


class MineLibrary(Optimizer):
    """Adds the mined actions to the planner's library."""

    needs_a_metric = False

    def __call__(self, program: Program, job: Job) -> tuple[Program, str]:
        compiled = program.deepcopy()
        readers = [module for _, module in compiled.named_sub_modules(PlanAndExecute)]
        if not readers:
            raise UnsuitedError(f"The {program.name} program has no library of actions. `mine` is for pearl.")
        stage, size = stage_in(readers[0].plan.write), readers[0].settings.library_size
        known = list(map(parse_action, stage.learned.get(LIBRARY, SEED_ACTIONS)))
        questions = [example.question for example in job.trainset[: int(job.calls * SHARE_FOR_MINING)]]
        with job.teaching():
            proposed, names = list(_mined(questions)), _names_in(questions)
            mined = _usable(proposed, known, names)
            reduced = _reduced(mined, max(size - len(known), 0), known, names)
        if reduced:
            stage.learned = {LIBRARY: list(map(str, [*known, *reduced]))}
        found = f"{len(mined)} new actions were mined from {len(questions)} questions"
        return compiled, f"{found}, and reduced to {len(reduced)}; {len(proposed) - len(mined)} were repeats or unfit"


def _mined(questions: list[str]) -> Iterator[Action]:
    stage = Stage(MineActions, reply_tokens=2 * TOKENS_IN_AN_ACTION)
    seeds = SourceText(name="actions", text="\n".join(SEED_ACTIONS))

    def ask(at: int) -> tuple[int, str]:
        with passing_over_a_failed_call():
            return at, stage(actions=seeds, question=clip(questions[at], 600), grammar=_grammar(2)).new_actions
        return at, ""

    replies = {}
    with progress("Mining actions", len(questions)) as advance:
        for at, reply in as_finished(ask, range(len(questions)), threads_for(resolve_model())):
            replies[at] = reply
            advance()
    return actions_in("\n".join(replies[at] for at in sorted(replies)))


def _reduced(actions: list[Action], most: int, known: Sequence[Action], names: set[str]) -> list[Action]:
    """One round always runs, to merge synonyms; more run while there are too many."""
    for _ in range(MOST_ROUNDS if most else 0):
        before = len(actions)
        merged = [action for shard in _shards(actions) for action in _merged(shard, before > most, names)]
        actions = _usable(merged, known, names)
        if len(actions) <= most or len(actions) >= before:
            break
    return actions[:most]


def _shards(actions: list[Action]) -> Iterator[list[Action]]:
    """The reply to a shard may be as long again, and has a quarter of the window."""
    if actions:
        most = min(SHARD, len(actions))
        count = longest_fitting(most, lambda size: tokens_in(_listed(actions[:size])) <= window() // 5) or 1
        yield actions[:count]
        yield from _shards(actions[count:])


def _merged(shard: list[Action], are_too_many: bool, names: set[str]) -> list[Action]:
    most = (len(shard) + 1) // 2 if are_too_many else len(shard)
    if len(shard) > 1:
        with passing_over_a_failed_call():
            stage, listed = Stage(ReduceActions, reply_tokens=most * TOKENS_IN_AN_ACTION), _listed(shard)
            reply = stage(actions=SourceText(name="actions", text=listed), most_actions=most, grammar=_grammar(most))
            return _usable(actions_in(reply.reduced), (), names) or shard
    return shard


def _usable(actions: Iterable[Action], known: Sequence[Action], names: set[str]) -> list[Action]:
    """Well-formed, general actions with new names and definitions, each once, the most often proposed first."""
    valid = [
        action
        for action in actions
        if action.parameters[:1] == (CONTEXT,)
        and len(set(action.parameters)) == len(action.parameters) <= MOST_PARAMETERS
        and all(map(str.isidentifier, action.parameters))
        and len(action.definition) <= LONGEST_DEFINITION
        and _is_general(action, names)
    ]
    votes, kept = Counter(action.name for action in valid), []
    taken = {CONCAT, CALCULATE, *(word for action in known for word in (action.name, action.definition))}
    for action in sorted(valid, key=lambda each: -votes[each.name]):
        if taken.isdisjoint((action.name, action.definition)):
            taken |= {action.name, action.definition}
            kept.append(action)
    return kept


def _names_in(questions: Sequence[str]) -> set[str]:
    """The words that are capitalised inside a sentence, and never written in lower case."""
    text = "\n".join(questions)
    common = set(re.findall(r"\w+", text + " " + " ".join(SEED_ACTIONS).lower()))
    inside = re.findall(r"[\w,] [^\w\s]?(?=(\w+))", text)
    return {word for word in inside if word[0].isupper() and word.lower() not in common}


def _is_general(action: Action, names: set[str]) -> bool:
    """A small model writes a question's names in place of parameters, or takes the field's label for a name."""
    return not is_small(resolve_model()) or (
        (len(action.parameters) == 1 or _mentions(action, action.parameters[1:]))
        and not _mentions(action, {*names, "X", "Y"} - set(action.parameters))
        and f"({CONTEXT}" not in action.definition
        and not action.name.removeprefix("NEW_").startswith("ACTION")
    )


def _mentions(action: Action, words: Iterable[str]) -> bool:
    """Only ASCII letters continue a word, since some scripts have no spaces."""
    return any(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", action.definition, re.ASCII) for word in words)


def _listed(actions: Iterable[Action]) -> str:
    return "\n".join(map(str, actions))


def _grammar(most: int) -> str:
    action = r'[A-Z] [A-Z_]{2,28} "(CTX" (", X" ", Y"?)? ") : " ([^\n. ]+ " "){0,24} [^\n. ]+ [.。]'
    return f'root ::= action ("\\n" action){{0,{max(most - 1, 1)}}}\naction ::= {action}'
