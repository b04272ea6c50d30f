"""`auto`: the cheapest program that suits the sources."""

from sourcewise.core.answer import Answer
from sourcewise.core.source import Source
from sourcewise.programs.structgpt import StructGPT


class Auto(StructGPT):
    """Structured sources go to StructGPT, which reads only the part of them that a question needs."""

    name = "auto"

    def answer(self, sources: list[Source], question: str, *, is_claim: bool) -> Answer:
        answer = super().answer(sources, question, is_claim=is_claim)
        answer.steps.insert(0, f"Chose structgpt for a {sources[0].kind}")
        return answer
