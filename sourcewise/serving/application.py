"""The HTTP application: the page's routes beside MLflow's, with one form of error and one OpenAPI document."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException

from sourcewise import __version__
from sourcewise.core.errors import InputError, SourcewiseError
from sourcewise.serving.gate import INVOCATIONS, refusal
from sourcewise.serving.page import Page
from sourcewise.serving.schemas import Invocation, Predictions, Refusal

REFERENCE = "#/components/schemas/{model}"
STATUS_ROUTES = {"/ping": "The server is up.", "/health": "The server is up.", "/version": "MLflow's version."}
ERROR_RANGES = ("4XX", "5XX")


def application(page: Page, scoring_app: Any) -> FastAPI:
    """Return the application. It has none of FastAPI's pages of documentation, which load scripts from the internet."""
    # FastAPI's own telemetry would log visitors' requests to any OpenTelemetry provider that is set up.
    app = FastAPI(title="Sourcewise", version=__version__, docs_url=None, redoc_url=None, telemetry={"logs": False})
    app.include_router(page.routes(), responses={statuses: {"model": Refusal} for statuses in ERROR_RANGES})
    for path in (INVOCATIONS, *STATUS_ROUTES):
        app.add_route(path, scoring_app)
    app.exception_handler(HTTPException)(_refuse_by_status)
    app.exception_handler(RequestValidationError)(_refuse_a_field)
    app.exception_handler(SourcewiseError)(_report_a_failure)
    _describe_scoring(app.openapi())
    return app


def _refuse_by_status(_: Request, error: HTTPException) -> JSONResponse:
    return refusal(error.status_code, error.detail)


def _refuse_a_field(_: Request, error: RequestValidationError) -> JSONResponse:
    problem = error.errors()[0]
    return refusal(400, f"The request's `{problem['loc'][-1]}` is not valid. {problem['msg']}.")


def _report_a_failure(_: Request, error: SourcewiseError) -> JSONResponse:
    return refusal(400 if isinstance(error, InputError) else 503, str(error))


def _describe_scoring(document: dict[str, Any]) -> None:
    """Add MLflow's routes to the OpenAPI document, which FastAPI keeps. They declare no types themselves."""
    _, schemas = models_json_schema(
        [(Invocation, "validation"), (Predictions, "serialization")], ref_template=REFERENCE
    )
    document["components"]["schemas"].update(schemas["$defs"])
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{}, {"token": []}]
    invocations = {
        "summary": "Answer questions",
        "requestBody": {"required": True, **_json_of(Invocation)},
        "responses": {"200": _json_of(Predictions), **dict.fromkeys(ERROR_RANGES, _json_of(Refusal))},
    }
    document["paths"][INVOCATIONS] = {"post": invocations}
    for path, meaning in STATUS_ROUTES.items():
        document["paths"][path] = {"get": {"responses": {"200": {"description": meaning}}}}


def _json_of(model: type[BaseModel]) -> dict[str, Any]:
    schema = {"$ref": REFERENCE.format(model=model.__name__)}
    return {"description": model.__doc__, "content": {"application/json": {"schema": schema}}}
