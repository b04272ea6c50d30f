"""The page for questions, and the routes that its script calls."""

import secrets
from collections.abc import AsyncIterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, HTTPException
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, Response
from pydantic import BaseModel, Field

from sourcewise.core.answer import Answer
from sourcewise.core.errors import InputError, SourcewiseError, look_up
from sourcewise.core.secrets import redact
from sourcewise.core.text import well_formed
from sourcewise.lm.errors import EndpointError, UnavailableError
from sourcewise.programs.history import MOST_TURNS
from sourcewise.questions.feedback import confirm, correct, correct_as_typed
from sourcewise.results.files import answer_file
from sourcewise.results.markup import render
from sourcewise.serving.service import Service

TEMPLATES = Path(__file__).with_name("templates")
MOST_ANSWERS_KEPT = 500
MOST_ROWS_KEPT = 500_000
MOST_ROWS_SHOWN = 200
MEDIA_TYPES = {"xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "html": "text/html"}
CONTENT_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Asking(BaseModel, extra="forbid"):
    """A question from the page."""

    question: str
    earlier: list[str] = Field([], description="The ids of the answers that it follows up, the oldest first.")


class Event(BaseModel):
    """One line of the reply to a question: a step, and last the answer or an error."""

    kind: Literal["step", "answer", "error"]
    text: str = Field(description="Plain text; for an answer, HTML.")
    id: str | None = Field(default=None, description="An answer's id.")


class Feedback(BaseModel, extra="forbid"):
    """That an answer is `right`; or else the right `answer`, its `sql`, or which of its `readings` is right."""

    kind: Literal["right", "answer", "sql", "reading"]
    text: str = Field("", description="The answer as in a question file, the query, or the reading's flags.")


class Saved(BaseModel):
    """Where feedback went."""

    message: str


@dataclass
class _Turn:
    """An answer that a visitor may follow up, download or correct."""

    answer: Answer
    correction: str | None = None

    @property
    def as_history(self) -> Answer | tuple[str, str]:
        """What follow-ups build on."""
        if self.correction is None:
            return self.answer
        return self.answer.question, self.correction


def blank_page(status: int = 200) -> HTMLResponse:
    """Return the page. It says nothing of the sources until its script has fetched them, so it can ask for a token."""
    nonce = secrets.token_urlsafe()
    policy = {"Content-Security-Policy": CONTENT_POLICY.format(nonce=nonce)}
    return HTMLResponse(render(TEMPLATES / "page.html", nonce=nonce), status, policy)


class Page:
    """The page's routes. The latest answers are kept in memory, under ids that only their askers know."""

    def __init__(self, service: Service, feedback_file: Path) -> None:
        self._service = service
        self._feedback_file = feedback_file
        self._turns: dict[str, _Turn] = {}

    def routes(self) -> APIRouter:
        """Return the routes, for an application to include."""
        router = APIRouter()
        router.get("/", response_class=HTMLResponse)(self.page)
        router.get("/sources", response_class=HTMLResponse)(self.sources)
        router.post("/answers")(self.ask)
        router.post("/answers/{id}/feedback")(self.feedback)
        files: dict[str, Any] = {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}
        router.get("/answers/{id}.{format}", response_class=Response, responses={200: files})(self.download)
        return router

    def page(self) -> HTMLResponse:
        """Return the page for questions."""
        return blank_page()

    def sources(self) -> str:
        """Describe the sources, as HTML."""
        return render(TEMPLATES / "sources.html", sources=self._service.sources)

    async def ask(self, asking: Asking) -> AsyncIterable[Event]:
        """Answer a question, with a line for each step as it comes."""
        try:
            history = [self._turn(id).as_history for id in asking.earlier[-MOST_TURNS:]]
            async for item in self._service.steps_and_answer(asking.question, history):
                if isinstance(item, Answer):
                    # Not on the loop's own threads, for which other questions may be waiting.
                    html = await run_in_threadpool(self._as_html, item, asking.question)
                    yield Event(kind="answer", text=html, id=self._keep(item))
                else:
                    yield Event(kind="step", text=well_formed(item))
        except HTTPException as error:
            yield _failure(error.detail)
        except (EndpointError, UnavailableError) as error:
            yield _failure(f"The model is not available. {error}")
        except SourcewiseError as error:
            yield _failure(f"The question failed. {error}")

    def feedback(self, id: str, feedback: Feedback) -> Saved:
        """Add an answer's question to the feedback file, for the next `compile`."""
        turn = self._turn(id)
        turn.correction = self._save(turn.answer, feedback)
        return Saved(message=f"Thank you. Saved in {self._feedback_file.name}.")

    def download(self, id: str, format: Literal["xlsx", "html"]) -> Response:
        """Return an answer as a workbook or a report."""
        content = answer_file(self._turn(id).answer, self._service.sources, f".{format}")
        headers = {"Content-Disposition": f'attachment; filename="answer.{format}"'}
        return Response(content, headers=headers, media_type=MEDIA_TYPES[format])

    def _as_html(self, answer: Answer, asked: str) -> str:
        return render(
            TEMPLATES / "turn.html",
            answer=answer,
            asked=asked,
            sources=self._service.sources,
            most_rows=MOST_ROWS_SHOWN,
        )

    def _save(self, answer: Answer, feedback: Feedback) -> str | None:
        """Write the feedback to the file, and return the correction that it makes, if any."""
        sources = self._service.sources
        if feedback.kind == "right":
            confirm(answer, sources, self._feedback_file)
            return None
        if feedback.kind == "reading":
            reading = look_up({each.flags: each for each in answer.readings}, feedback.text, "reading")
            correct(answer, sources, self._feedback_file, right=reading.values)
            return reading.answer
        if not feedback.text.strip():
            raise InputError("The correction is empty. If there is no answer, write [].")
        if feedback.kind == "sql":
            correct(answer, sources, self._feedback_file, sql=feedback.text)
        else:
            correct_as_typed(answer.question, sources, self._feedback_file, feedback.text)
        return feedback.text

    def _keep(self, answer: Answer) -> str:
        """Keep an answer, if need be in place of the oldest ones, and return its id."""
        id = secrets.token_urlsafe()
        self._turns[id] = _Turn(answer)
        while len(self._turns) > MOST_ANSWERS_KEPT or self._rows_kept() > MOST_ROWS_KEPT:
            del self._turns[next(iter(self._turns))]
        return id

    def _rows_kept(self) -> int:
        return sum(len(turn.answer.values) for turn in self._turns.values())

    def _turn(self, id: str) -> _Turn:
        turn = self._turns.get(id)
        if turn is None:
            raise HTTPException(404, "The server no longer has that answer. Start a new conversation, and ask again.")
        return turn


def _failure(message: str) -> Event:
    return Event(kind="error", text=well_formed(redact(message)))
