"""The public routes. Each is a plain function, which FastAPI runs on a thread."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from samehand.bundle import Description
from samehand.embedding import Embedding
from samehand.errors import InputError
from samehand.model import Model
from samehand.results import Answer, DocumentScore, Identification
from samehand.table import Table
from samehand.verdict import PAIR_PRIOR, SCAN_PRIOR

from .forms import DocumentForm, ScoreForm, VerifyForm, upload
from .metrics import VERDICTS, exposition

router = APIRouter()


class ModelInfo(Description):
    device: str
    precision: str
    calibration: Table


async def _model(request: Request) -> Model:
    # Of a field that comes twice, the parser would silently keep only the last.
    if request.method == "POST":
        form = await request.form()
        for field in form:
            if field != "known" and len(form.getlist(field)) > 1:
                raise InputError(f"{field}: is given more than once", field)
    model: Model = request.app.state.model
    return model


async def _operators_prior(request: Request) -> float | None:
    prior: float | None = request.app.state.settings.prior
    return prior


Loaded = Annotated[Model, Depends(_model)]
OperatorsPrior = Annotated[float | None, Depends(_operators_prior)]
_MULTIPART = Form(media_type="multipart/form-data")


@router.post("/v1/verify")
def verify(form: Annotated[VerifyForm, _MULTIPART], model: Loaded, prior: OperatorsPrior) -> Answer:
    """Did one hand write both samples? The default prior is 0.5."""
    a, b = form.document_in("a"), form.document_in("b")
    answer = model.verify(a, b, prior=form.prior or prior or PAIR_PRIOR)
    VERDICTS.labels("verify", answer.verdict).inc()
    return answer


@router.post("/v1/score")
def score(
    form: Annotated[ScoreForm, _MULTIPART], model: Loaded, prior: OperatorsPrior
) -> DocumentScore:
    """Is a known hand in this document, on which pages, and where? The default prior is 0.02."""
    known = [upload(file, "known") for file in form.known]
    answer = model.score(
        form.document_in("document"), known, prior=form.prior or prior or SCAN_PRIOR
    )
    VERDICTS.labels("score", answer.verdict).inc()
    return answer


@router.post("/v1/identify")
def identify(form: Annotated[DocumentForm, _MULTIPART], model: Loaded) -> Identification:
    """Which of a `writers` model's hands wrote this document?"""
    return model.identify(form.document_in("document"))


@router.post("/v1/embed")
def embed(form: Annotated[DocumentForm, _MULTIPART], model: Loaded) -> Embedding:
    """The answer can be sent in place of the file, for as long as the model stays the same."""
    return model.embed(form.document_in("document"))


@router.get("/v1/model")
def model_info(model: Loaded) -> ModelInfo:
    """The model that answers, and the device that it runs on."""
    return ModelInfo(
        **dict(model.bundle.description),
        device=model.engine.device,
        precision=model.engine.precision,
        calibration=model.bundle.table(),
    )


@router.get("/metrics", response_class=PlainTextResponse)
def metrics() -> Response:
    """Prometheus metrics."""
    return Response(exposition(), media_type=CONTENT_TYPE_LATEST)


@router.get("/", include_in_schema=False)
async def index() -> dict[str, Any]:
    """In place of BentoML's page, which loads a tracker."""
    return {"service": "samehand", "openapi": "/openapi.json"}
