"""ReadAgent (Lee et al. 2024): read a long text once into gists, then open the pages that each question needs."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.lm.context import is_scoring
from sourcewise.lm.errors import UNUSABLE_REPLY, WindowError, passing_over_a_failed_call
from sourcewise.lm.module import Module
from sourcewise.lm.streaming import without_streaming_the_answer
from sourcewise.programs.base import Program
from sourcewise.programs.documents import TextAnswerer
from sourcewise.programs.escalation import on_the_first_model
from sourcewise.programs.places import MEMORY
from sourcewise.programs.readagent.gisting import Gister
from sourcewise.programs.readagent.look_up import PageLookUp
from sourcewise.programs.readagent.memory import Memory
from sourcewise.programs.readagent.merging import PageMerger
from sourcewise.programs.readagent.pagination import Paginator
from sourcewise.programs.readagent.settings import ReadAgentSettings, TokenLimits
from sourcewise.programs.readagent.storage import stored_memory
from sourcewise.programs.texts import Reading, read_whole
from sourcewise.sources.documents.document import Document


class GistReader(Module):
    """Reads documents of any length for a question, through their gist memory.

    With `whole_if_it_fits`, as other programs use it, a memory is made only of a text that is too long to show whole.
    """

    def __init__(self, settings: ReadAgentSettings, place: str, *, whole_if_it_fits: bool = False) -> None:
        super().__init__()
        self.settings = settings
        self.whole_if_it_fits = whole_if_it_fits
        self.paginate = Paginator(settings, f"{place}.{MEMORY}")
        self.gist = Gister(settings, f"{place}.{MEMORY}")
        self.merge = PageMerger(settings, f"{place}.{MEMORY}")
        self.look_up = PageLookUp(settings, place)

    def forward(self, documents: list[Document], question: str, max_tokens: int) -> Reading:
        """Return the gist memory with the pages that this question needs opened, in at most `max_tokens` tokens."""
        whole = self._whole_text(documents, max_tokens)
        if whole:
            return whole

        # 1 to 3. Paginate, gist and merge. The memory is built once, and serves every later question.
        memory = self.memory_of(documents)

        # 4. Look up: choose the pages to read in full, all at once (ReadAgent-P) or one by one (ReadAgent-S).
        opened = self.look_up(memory, question, max_tokens)

        # 5. Answer: the opened pages join the gists (with `expand=in_place`, the paper's way, they replace them).
        # A call then answers from this text: a step of a plan, or `ReadAndAnswer.forward`, below.
        return memory.expand(opened, self.settings.expand)

    def readings(self, documents: list[Document], question: str, max_tokens: int) -> Iterator[Reading]:
        """Return readings like that of `forward`, each with more pages, for a caller that stops once it is sure."""
        whole = self._whole_text(documents, max_tokens)
        if whole:
            return iter([whole])
        return self.look_up.readings(self.memory_of(documents), question, max_tokens)

    @on_the_first_model()
    def memory_of(self, documents: list[Document]) -> Memory:
        """Return the stored gist memory of the documents, or read them into one."""
        limits = TokenLimits.of(self.settings)
        reading_stages = [self.paginate, self.gist, self.merge]
        with stored_memory(documents, self.settings, limits, reading_stages) as stored:
            memory = stored.load()
            if memory is None:
                # 1. Paginate: end each page at a natural pause.
                passages = self.paginate(documents, limits)
                # 2. Gist: shorten each page on its own. The paper's wording is `gist_style=shortened`.
                pages = self.gist.pages(documents, passages, limits)
                # 3. Merge: if the gists overflow the window, gist them again. `merge=true` first joins pages.
                memory = self.merge(documents, pages, limits, self.gist)
                stored.save(memory)
        memory.warn_of_stand_ins()
        return memory

    def _whole_text(self, documents: list[Document], max_tokens: int) -> Reading | None:
        if not self.whole_if_it_fits:
            return None
        whole = read_whole(documents, max_tokens)
        if whole is None:
            return None
        return whole.with_steps("Read the whole text")


class ReadAndAnswer(Module):
    """Answers a question from what a `GistReader` reads, and has it read more while the model is unsure."""

    def __init__(
        self,
        settings: ReadAgentSettings,
        place: str = "document",
        *,
        answer: TextAnswerer | None = None,
        whole_if_it_fits: bool = False,
    ) -> None:
        super().__init__()
        self.settings = settings
        reader = GistReader(settings, place, whole_if_it_fits=whole_if_it_fits)
        # DSPy's `save` names a stage by the first attributes that lead to it. Users' saved modules hold these four,
        # so they keep their names: `fold` is the reader's `merge`.
        self.paginate = reader.paginate
        self.gist = reader.gist
        self.fold = reader.merge
        self.look_up = reader.look_up
        self.reader = reader
        self.answer = answer or TextAnswerer(settings, f"{place}.answer")

    def forward(self, documents: list[Document], question: str, choices: list[str], notes: str = "") -> Answer:
        """Read the documents for the question, and answer it. Only the call that answers sees the `notes`."""
        max_tokens = self.answer.token_budget(question, choices, notes)
        readings = self.reader.readings(documents, self.settings.with_options(question, choices), max_tokens)
        answer = self._answer_from(next(readings), question, choices, notes)

        # Beyond the paper: open more pages while the model is unsure. If it then fails, the earlier answer stands.
        # A score must not count an outage as the model's work, so there that is raised.
        with suppress(*UNUSABLE_REPLY, WindowError) if is_scoring() else passing_over_a_failed_call():
            while not _is_sure(answer, self.settings.sure_above):
                longer = next(readings, None)
                if longer is None:
                    break
                later = self._answer_from(longer, question, choices, notes)
                if _is_found(later) or not _is_found(answer):
                    answer = later
                else:
                    answer.measures |= later.measures
        return answer

    def _answer_from(self, reading: Reading, question: str, choices: list[str], notes: str) -> Answer:
        """Answer from one reading. An answer that a later one may replace is not streamed."""
        with without_streaming_the_answer() if reading.can_grow else nullcontext():
            answer: Answer = self.answer(reading, question, choices, notes)
        if not self.reader.whole_if_it_fits:
            answer.measures["look_ups"] = reading.pages_opened
        return answer


def _is_found(answer: Answer) -> bool:
    """Whether there is an answer, and the text bears it out."""
    return answer.status != "not_found" and not answer.unsupported


def _is_sure(answer: Answer, sure_above: float) -> bool:
    """Whether to stop reading. However sure the model is that it found nothing, another page may hold the answer."""
    if not _is_found(answer):
        return False
    probability = answer.certainty.uncalibrated
    return probability is None or probability >= sure_above


class ReadAgent(Program):
    """The `readagent` program. The paper's algorithm is `GistReader.forward`."""

    name = "readagent"
    settings_type = ReadAgentSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = ReadAndAnswer(self.settings)
