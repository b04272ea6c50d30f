"""ReadAgent's algorithm."""

from typing import Any

from sourcewise.core.answer import Answer
from sourcewise.lm.context import ONLY_LOOKS_UP
from sourcewise.lm.parts import Part
from sourcewise.programs.base import MEMORY, Program
from sourcewise.programs.citing import cited_answer
from sourcewise.programs.documents import LastStep, TextAnswerer
from sourcewise.programs.readagent.folding import SectionMaker
from sourcewise.programs.readagent.gisting import Gister
from sourcewise.programs.readagent.look_up import PageLookUp
from sourcewise.programs.readagent.memory import Memory
from sourcewise.programs.readagent.pagination import Paginator
from sourcewise.programs.readagent.settings import ReadAgentSettings, Room
from sourcewise.programs.readagent.storage import stored_memory
from sourcewise.programs.texts import read_whole
from sourcewise.sources.documents.document import Document


class GistReader(Part):
    """With `whole_if_it_fits`, as other programs use it, a memory is made only of text that is past the window."""

    def __init__(
        self,
        settings: ReadAgentSettings,
        place: str = "document",
        *,
        answer: TextAnswerer | None = None,
        whole_if_it_fits: bool = False,
    ) -> None:
        super().__init__()
        self.settings, self.whole_if_it_fits = settings, whole_if_it_fits
        self.paginate = Paginator(settings, f"{place}.{MEMORY}")
        self.gist = Gister(settings, f"{place}.{MEMORY}")
        self.fold = SectionMaker(settings, f"{place}.{MEMORY}")
        self.look_up = PageLookUp(settings, place)
        self.answer = answer or TextAnswerer(settings, f"{place}.answer")

    def forward(
        self, documents: list[Document], question: str, choices: list[str], last: LastStep | None = None
    ) -> Answer:
        """`last` takes the place of answering, for a caller that wants something else of the opened pages."""
        last = last or self.answer.last_step(question, choices)
        if self.whole_if_it_fits and (whole := read_whole(documents, last.room)):
            return last.answer(whole, ["Read the whole text"])

        def read(room: Room) -> Memory:
            pages = self.paginate(documents, room)
            gists = self.gist.pages(documents, pages, room)
            memory: Memory = self.fold(documents, gists, room, self.gist)
            return memory

        makers = (self.paginate.choose, self.gist.shorten, self.fold.starts_section)
        memory = stored_memory(documents, self.settings, makers, read)
        asked = "\n".join([question, *(choices if self.settings.show_options else ())])
        reading, steps = self.look_up(memory, asked, last.room)
        answer = cited_answer(None, reading, question, steps) if ONLY_LOOKS_UP.get() else last.answer(reading, steps)
        if not self.whole_if_it_fits:
            answer.measures["look_ups"] = sum(
                any(read.holds(page.passage) for read in reading.passages) for page in memory.pages()
            )
        return answer


class ReadAgent(Program):
    name = "readagent"
    settings_type = ReadAgentSettings
    default_optimizer = "gist,labels"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.document = GistReader(self.settings)
