"""Prometheus metrics, summed over the service's processes. No label holds a caller's text."""

import time

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)

REQUESTS = Counter("samehand_requests", "Answered requests", ["route", "status"])
LATENCY = Histogram("samehand_request_seconds", "Time to answer", ["route"], buckets=_SECONDS)
REFUSALS = Counter("samehand_refusals", "Error answers, by their code", ["code"])
VERDICTS = Counter("samehand_verdicts", "Verdicts given", ["route", "verdict"])
BATCH_SIZE = Histogram(
    "samehand_batch_size", "Pages that the network ran on at once", buckets=(1, 2, 4, 8, 16)
)
BATCH_SECONDS = Histogram("samehand_batch_seconds", "Network time for a batch", buckets=_SECONDS)


def exposition() -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


class Measure:
    """Counts and times requests by the pattern of their route."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            route = getattr(scope.get("route"), "path", "") or "other"
            REQUESTS.labels(route, status).inc()
            LATENCY.labels(route).observe(time.perf_counter() - started)
