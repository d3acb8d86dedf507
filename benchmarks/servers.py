"""A real server on loopback, for benchmarks and tests."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

BIN = Path(sys.executable).parent


class Server(httpx.Client):
    """A client that knows the processes that it talks to."""

    process: "subprocess.Popen[bytes]"
    log: Path

    def processes(self, named: str = "") -> list[psutil.Process]:
        """Those whose command holds `named`."""
        supervisor, found = psutil.Process(self.process.pid), []
        for process in [supervisor, *supervisor.children(recursive=True)]:
            with suppress(psutil.Error):
                if named in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def megabytes(self) -> float:
        """Of all its processes, with the memory that they share counted once."""
        total = 0
        for process in self.processes():
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total / 1e6

    def metrics(self) -> dict[tuple[str, ...], float]:
        families = text_string_to_metric_families(self.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}

    def is_ready(self) -> bool:
        try:
            return self.get("/readyz", timeout=10).status_code == 200
        except httpx.TransportError:
            return False


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(
    *options: str, command: Sequence[str | Path] = (BIN / "samehand", "serve"), **variables: str
) -> Iterator[Server]:
    port, pool = free_port(), httpx.Limits(max_connections=None)
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.NamedTemporaryFile() as log,
        Server(
            base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False, limits=pool
        ) as server,
        subprocess.Popen(
            [*command, "--port", str(port), *options],
            cwd=folder,
            env=os.environ | variables,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        server.process, server.log = process, Path(log.name)
        try:
            deadline = time.monotonic() + 120
            while not server.is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the service did not start:\n{server.log.read_text()}")
                time.sleep(0.2)
            yield server
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def post(client: httpx.Client, route: str, **fields: object) -> httpx.Response:
    """Paths and bytes are sent as files, lists as repeated fields, and the rest as text."""
    parts: list[tuple[str, tuple[str | None, bytes]]] = []
    for name, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, Path):
                parts.append((name, (value.name, value.read_bytes())))
            elif isinstance(value, bytes):
                parts.append((name, ("scan", value)))
            else:
                parts.append((name, (None, str(value).encode())))
    return client.post(route, files=parts)
