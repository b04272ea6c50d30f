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
from sourcewise.programs.base import checked_question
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
    """One line of the reply to a question: a step, and last the answer, a failure to correct, or an error."""

    kind: Literal["step", "answer", "failure", "error"]
    text: str = Field(description="Plain text; for an answer or a failure, HTML.")
    id: str | None = Field(default=None, description="The id of an answer or a failure.")


class Feedback(BaseModel, extra="forbid"):
    """That an answer is `right`; or else the right `answer`, its `sql`, or which of its `readings` is right."""

    kind: Literal["right", "answer", "sql", "reading"]
    text: str = Field("", description="The answer as in a question file, the query, or the reading's flags.")
    question: str = Field("", description="For a failure: the question, in words that need no earlier one.")


class Saved(BaseModel):
    """Where feedback went."""

    message: str


@dataclass
class _Turn:
    """A question that a visitor may follow up, download or correct."""

    answer: Answer | None
    """None if the question failed."""
    correction: tuple[str, str] | None = None
    """The whole question, and what is right."""

    def answered(self) -> Answer:
        """Return the answer, for what cannot be done without one."""
        if self.answer is None:
            raise InputError("That question failed, so it has no answer. Give the right one, or ask again.")
        return self.answer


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
        self._run_id = secrets.token_urlsafe()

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
        return render(TEMPLATES / "sources.html", sources=self._service.sources, run_id=self._run_id)

    async def ask(self, asking: Asking) -> AsyncIterable[Event]:
        """Answer a question, with a line for each step as it comes."""
        try:
            checked_question(asking.question)
        except InputError as error:
            yield _error(str(error))
            return
        try:
            async for item in self._service.steps_and_answer(asking.question, self._history(asking.earlier)):
                if isinstance(item, Answer):
                    # Not on the loop's own threads, for which other questions may be waiting.
                    html = await run_in_threadpool(self._as_html, item, asking.question)
                    yield Event(kind="answer", text=html, id=self._keep(item))
                else:
                    yield Event(kind="step", text=well_formed(item))
        except HTTPException as error:
            yield _error(error.detail)
        except (EndpointError, UnavailableError) as error:
            yield _error(f"The model is not available. {error}")
        except SourcewiseError as error:
            yield self._failure(asking.question, error)

    def feedback(self, id: str, feedback: Feedback) -> Saved:
        """Add an answer's question to the feedback file, for the next `compile`."""
        turn = self._turn(id)
        turn.correction = self._save(turn, feedback)
        return Saved(message=f"Thank you. Saved in {self._feedback_file.name}.")

    def download(self, id: str, format: Literal["xlsx", "html"]) -> Response:
        """Return an answer as a workbook or a report."""
        content = answer_file(self._turn(id).answered(), self._service.sources, f".{format}")
        headers = {"Content-Disposition": f'attachment; filename="answer.{format}"'}
        return Response(content, headers=headers, media_type=MEDIA_TYPES[format])

    def _history(self, ids: list[str]) -> list[Answer | tuple[str, str]]:
        """Return what a follow-up builds on. A question that failed counts only once it is corrected."""
        history: list[Answer | tuple[str, str]] = []
        for turn in map(self._turn, ids[-MOST_TURNS:]):
            if turn.correction is not None:
                history.append(turn.correction)
            elif turn.answer is not None:
                history.append(turn.answer)
        return history

    def _failure(self, asked: str, error: SourcewiseError) -> Event:
        """Report a failure. The visitor may correct it, unless it has nothing to do with the question."""
        if error.is_outage or error.ends_run:
            return _error(f"The question failed. {error}")
        sources = self._service.sources
        html = render(TEMPLATES / "failure.html", answer=None, asked=asked, sources=sources, error=redact(str(error)))
        return Event(kind="failure", text=html, id=self._keep(None))

    def _as_html(self, answer: Answer, asked: str) -> str:
        return render(
            TEMPLATES / "turn.html",
            answer=answer,
            asked=asked,
            sources=self._service.sources,
            most_rows=MOST_ROWS_SHOWN,
        )

    def _save(self, turn: _Turn, feedback: Feedback) -> tuple[str, str] | None:
        """Write the feedback to the file, and return the correction that it makes, if any."""
        sources = self._service.sources
        if feedback.kind == "right":
            confirm(turn.answered(), sources, self._feedback_file)
            return None
        if feedback.kind == "reading":
            answer = turn.answered()
            reading = look_up({each.flags: each for each in answer.readings}, feedback.text, "reading")
            correct(answer, sources, self._feedback_file, right=reading.values)
            return answer.question, reading.answer
        if not feedback.text.strip():
            raise InputError("The correction is empty. If there is no answer, write [].")
        question = checked_question(feedback.question) if turn.answer is None else turn.answer.question
        if feedback.kind == "sql":
            correct(question, sources, self._feedback_file, sql=feedback.text)
        else:
            correct_as_typed(question, sources, self._feedback_file, feedback.text)
        return question, feedback.text

    def _keep(self, answer: Answer | None) -> str:
        """Keep an answer, if need be in place of the oldest ones, and return its id."""
        id = secrets.token_urlsafe()
        self._turns[id] = _Turn(answer)
        while len(self._turns) > MOST_ANSWERS_KEPT or self._rows_kept() > MOST_ROWS_KEPT:
            del self._turns[next(iter(self._turns))]
        return id

    def _rows_kept(self) -> int:
        return sum(len(turn.answer.values) for turn in self._turns.values() if turn.answer is not None)

    def _turn(self, id: str) -> _Turn:
        turn = self._turns.get(id)
        if turn is None:
            raise HTTPException(404, "The server no longer has that answer. Start a new conversation, and ask again.")
        return turn


def _error(message: str) -> Event:
    return Event(kind="error", text=well_formed(redact(message)))
