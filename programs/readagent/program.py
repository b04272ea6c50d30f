"""ReadAgent (Lee et al. 2024): read a long text once into gists, then open the pages that each question needs."""

from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.lm.module import Module
from sourcewise.programs.base import Program
from sourcewise.programs.documents import TextAnswerer
from sourcewise.programs.places import MEMORY
from sourcewise.programs.readagent.gisting import Gister
from sourcewise.programs.readagent.look_up import PageLookUp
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
        if self.whole_if_it_fits:
            whole = read_whole(documents, max_tokens)
            if whole:
                return whole.with_steps("Read the whole text")

        # The memory is built once, and serves every later question.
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

        # 4. Look up: choose the pages to read in full, all at once (ReadAgent-P) or one by one (ReadAgent-S).
        opened = self.look_up(memory, question, max_tokens)

        # 5. Answer: the opened pages join the gists (with `expand=in_place`, the paper's way, they replace them).
        # One call then answers from this text: `ReadAndAnswer.forward`, below, or a step of a plan.
        reading: Reading = memory.expand(opened, self.settings.expand)
        return reading


class ReadAndAnswer(Module):
    """Answers a question, in one call, from what a `GistReader` reads."""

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
        reading = self.reader(documents, self.settings.with_options(question, choices), max_tokens)
        answer: Answer = self.answer(reading, question, choices, notes)
        if not self.reader.whole_if_it_fits:
            answer.measures["look_ups"] = reading.pages_opened
        return answer


class ReadAgent(Program):
    """The `readagent` program. The paper's algorithm is `GistReader.forward`."""

    name = "readagent"
    settings_type = ReadAgentSettings
    default_optimizer = "gist,labels"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = ReadAndAnswer(self.settings)
