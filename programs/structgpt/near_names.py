"""Letting the model decide whether a name that is only like one in the graph means it."""

from sourcewise.core.answer import Answer
from sourcewise.core.text import clip, one_line
from sourcewise.lm.parts import Part, runs_on_a_small_model, with_examples
from sourcewise.lm.stage import Stage
from sourcewise.signatures.graph_names import A_REFUSAL, NAME_EXAMPLES, MatchName
from sourcewise.sources.graph.linking import NearName

MOST_NAMES_SHOWN = 12
LONGEST_NAME = 100


class NameJudge(Part):
    """Spelling cannot tell a slip from another name: "Micheal" means Michael, but "Australia" is not Austria."""

    def __init__(self) -> None:
        super().__init__()
        self.match = Stage(MatchName, "graph.match_name")

    def forward(self, question: str, name: NearName) -> bool:
        """Whether the question means a stored name. Several are offered as one, since to pick would be to guess."""
        stored = _in_words(name)
        inputs = {"question": question, "name_in_question": name.written, "name_in_graph": stored}
        examples = with_examples(self.match, NAME_EXAMPLES) if runs_on_a_small_model(self.match) else {}
        return bool(self.match(**inputs, options=[stored, A_REFUSAL], **examples).meant != A_REFUSAL)


def lacking(name: NearName) -> Answer:
    """The answer to a question about a name that the model has found to be none of the graph's."""
    step = f"Took {name.written!r} not to mean {_in_words(name)}"
    return Answer.of(steps=[step], caveat=f"The graph has no {name.written!r}. The nearest name is {_in_words(name)}.")


def _in_words(name: NearName) -> str:
    return " or ".join(clip(one_line(each), LONGEST_NAME) for each in name.stored[:MOST_NAMES_SHOWN])
