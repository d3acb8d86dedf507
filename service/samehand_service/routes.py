"""The public routes. Each is a plain function, which FastAPI runs on a thread."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from samehand.bundle import Description
from samehand.embedder import Sample
from samehand.embedding import Embedding
from samehand.errors import InputError
from samehand.results import Answer, DocumentScore, Identification
from samehand.store.hands import Hands
from samehand.table import Table
from samehand.verdict import PAIR_PRIOR, SCAN_PRIOR

from .context import Loaded, OperatorsPrior, Parts
from .forms import MULTIPART, DocumentForm, IdentifyForm, ScoreForm, VerifyForm, upload
from .limits import FormRoute
from .metrics import count_answer, exposition

router = APIRouter(route_class=FormRoute)


class ModelInfo(Description):
    device: str
    precision: str
    calibration: Table


@router.post("/v1/verify")
def verify(form: Annotated[VerifyForm, MULTIPART], model: Loaded, prior: OperatorsPrior) -> Answer:
    """Did one hand write both samples? The default prior is 0.5."""
    a, b = form.document_in("a"), form.document_in("b")
    answer = model.verify(a, b, prior=form.prior or prior or PAIR_PRIOR)
    count_answer("verify", answer)
    return answer


@router.post("/v1/score")
def score(
    form: Annotated[ScoreForm, MULTIPART], parts: Parts, prior: OperatorsPrior
) -> DocumentScore:
    """Is a known hand in this document, on which pages, and where? The default prior is 0.02."""
    known: Sequence[Sample] = [upload(file, "known") for file in form.known]
    if form.author is not None:
        if known:
            raise InputError("author: give an author or known samples, not both", "author")
        known = Hands(parts.store, parts.model).known(form.author)
    answer = parts.model.score(
        form.document_in("document"), known, prior=form.prior or prior or SCAN_PRIOR
    )
    count_answer("score", answer)
    return answer


@router.post("/v1/identify")
def identify(
    form: Annotated[IdentifyForm, MULTIPART], parts: Parts, prior: OperatorsPrior
) -> Identification:
    """Which of the enrolled authors wrote this, if any? The prior, 0.5, is for all together."""
    model = parts.model
    enrolled = Hands(parts.store, model).everyone() if model.kind == "pair" else None
    document = form.document_in("document")
    found = model.identify(document, enrolled, prior=form.prior or prior or PAIR_PRIOR)
    for best in found.candidates[:1]:
        count_answer("identify", best)
    return found


@router.post("/v1/embed")
def embed(form: Annotated[DocumentForm, MULTIPART], model: Loaded) -> Embedding:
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
def metrics(parts: Parts) -> Response:
    """Prometheus metrics."""
    return Response(exposition(parts), media_type=CONTENT_TYPE_LATEST)


@router.get("/", include_in_schema=False)
async def index() -> dict[str, Any]:
    """In place of BentoML's page, which loads a tracker."""
    return {"service": "samehand", "openapi": "/openapi.json"}
