"""A program as an MCP server, whose tools reach only the sources that were named at start-up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import dspy
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

import sourcewise
from sourcewise.core.answer import Answer
from sourcewise.core.errors import SourcewiseError
from sourcewise.core.secrets import redact
from sourcewise.core.text import clip
from sourcewise.lm.providers import threads_for
from sourcewise.programs.base import Program
from sourcewise.programs.extract import Extract
from sourcewise.programs.extract.fields import TYPES
from sourcewise.serving.cutting import cut_to_fit
from sourcewise.serving.schemas import AnswerJson, Choices, EarlierTurns, ExtractionJson, SourcesJson
from sourcewise.serving.service import Service
from sourcewise.sources.opening import is_url, open_sources

LONGEST_LIST_OF_SOURCES = 1000
FORM_OF_FIELDS = f'Each as NAME[:TYPE]=DESCRIPTION, as in "fee:number=the monthly fee". Types: {", ".join(TYPES)}.'
READ_ONLY = ToolAnnotations(read_only_hint=True, open_world_hint=False)
MOST_CHARACTERS = 50_000
Size = Annotated[int, Field(ge=5000, description="A longer result is cut, and its `warnings` say what is left out.")]


def serve_mcp(
    sources: Sequence[str],
    program: Program,
    *,
    model: dspy.BaseLM,
    escalate: dspy.BaseLM | None,
    threads: int | None,
    **reading: Any,
) -> None:
    """Answer on standard input and output, until the client closes them."""
    service = Service(open_sources(sources, **reading), program, model, threads_for(model, threads), escalate)
    mcp_server(service, [source for source in sources if not is_url(source)], **reading).run()


def mcp_server(service: Service, files: Sequence[str], **reading: Any) -> MCPServer:
    """Return a server with the tools, whose docstrings are what an agent reads.

    `extract` opens the `files` itself, since it reads each as a document, whatever it looks like.
    """
    names = clip(", ".join(source.name for source in service.sources), LONGEST_LIST_OF_SOURCES)
    instructions = f"Answers questions, with evidence, from: {names}"
    server = MCPServer("sourcewise", version=sourcewise.__version__, instructions=instructions, log_level=None)

    @server.tool(annotations=READ_ONLY)
    async def ask(
        question: Annotated[str, Field(description="A question in plain words.")],
        context: Context,
        choices: Choices = None,
        history: EarlierTurns = None,
        max_characters: Size = MOST_CHARACTERS,
    ) -> AnswerJson:
        """Answer a question from the sources, with evidence. Check `status`, `caveat` and `warnings` before use."""
        steps_taken = 0
        with _as_tool_errors():
            async for item in service.steps_and_answer(question, history, choices):
                if isinstance(item, Answer):
                    answer = item
                else:
                    steps_taken += 1
                    await context.report_progress(steps_taken, message=item)
        return AnswerJson.model_validate(cut_to_fit(answer.to_dict(), max_characters))

    @server.tool(annotations=READ_ONLY)
    def extract(
        fields: Annotated[list[str], Field(description=FORM_OF_FIELDS)], max_characters: Size = MOST_CHARACTERS
    ) -> ExtractionJson:
        """Read the same fields from every file: a row for each file, with the passage behind each value."""
        with _as_tool_errors():
            program = _extractor_like(service.program)
            table = sourcewise.extract(
                files, fields, program=program, model=service.model, threads=service.threads, **reading
            )
        return ExtractionJson.model_validate(cut_to_fit(table.to_dict(), max_characters))

    @server.tool(annotations=READ_ONLY)
    def describe_sources(max_characters: Size = MOST_CHARACTERS) -> SourcesJson:
        """List the sources: each document's length, each table's columns and each graph's relations."""
        with _as_tool_errors():
            described = [source.current().describe() for source in service.sources]
        return SourcesJson.model_validate(cut_to_fit({"sources": described}, max_characters))

    return server


def _extractor_like(program: Program) -> Extract:
    """Return the program if it extracts, and otherwise one that does, with its glossary and profile."""
    if isinstance(program, Extract):
        return program
    return Extract(glossary=program.settings.glossary, profile=program.settings.profile)


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    """Pass our errors' messages to the client. The SDK withholds that of any other exception."""
    try:
        yield
    except SourcewiseError as error:
        raise ToolError(redact(str(error))) from error
