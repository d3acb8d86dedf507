"""A client that costs almost nothing, since it shares its cores with the server that it times."""

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
from servers import Server


class Upload:
    """A request that is encoded beforehand. Paths are sent as files."""

    def __init__(self, server: Server, route: str, **fields: str | Path | Sequence[Path]) -> None:
        parts = [
            (name, (None, one.encode()) if isinstance(one, str) else (one.name, one.read_bytes()))
            for name, value in fields.items()
            for one in ([value] if isinstance(value, str | Path) else value)
        ]
        request = httpx.Request("POST", server.base_url, files=parts)
        self._server, self._route, self._body = server, route, request.read()
        self._headers = {"Content-Type": request.headers["Content-Type"]}

    def send(self) -> bytes:
        url = self._server.base_url
        with closing(HTTPConnection(url.host, url.port, timeout=600)) as connection:
            connection.request("POST", self._route, self._body, self._headers)
            answer = connection.getresponse()
            content = answer.read()
        if answer.status >= 300:
            raise RuntimeError(f"{self._route} answered {answer.status}: {content.decode()}")
        return content

    def finish_job(self) -> None:
        """Start a scan job, wait for it, and fetch its results."""
        route = f"{self._route}/{json.loads(self.send())['id']}"
        while (job := self._server.get(route).json())["state"] in ("queued", "running"):
            time.sleep(0.05)
        if job["state"] != "done" or job["pages_failed"]:
            raise RuntimeError(f"the job failed: {job}")
        self._server.get(f"{route}/results").raise_for_status()


def send_all(uploads: Sequence[Upload], clients: int) -> None:
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(Upload.send, uploads))
