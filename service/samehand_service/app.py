"""The service that a bento serves: HTTP and page reading, in front of the batched network."""

import asyncio

import bentoml
import cv2
from starlette.types import Receive, Scope, Send

from samehand.model import Model

from .api import create_api
from .batching import PATIENCE_SECONDS, BatchedEngine, Network
from .settings import read_settings

_settings = read_settings()
_api = create_api(_settings)


async def _everything(scope: Scope, receive: Receive, send: Send) -> None:
    """Mounted bare, the application would leave unknown paths to BentoML's own pages."""
    await _api(scope, receive, send)


@bentoml.asgi_app(_everything)
@bentoml.service(
    name="samehand",
    http={"host": _settings.host, "port": _settings.port},  # BentoML's default is every address
    traffic={"timeout": PATIENCE_SECONDS},
    metrics={"enabled": False},  # its labels hold raw paths
    logging={"access": {"enabled": False}},
)
class Samehand:
    network = bentoml.depends(Network)

    @bentoml.on_startup
    async def load(self) -> None:
        cv2.setNumThreads(1)  # pages run side by side instead
        engine = BatchedEngine(self.network.to_async, asyncio.get_running_loop())
        _api.state.model = Model(_settings.model, threads=_settings.threads, engine=engine)
