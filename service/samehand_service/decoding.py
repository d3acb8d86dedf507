"""The library's isolated decoder, timed, and stopped when its request should be."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from samehand.arrays import Pixels
from samehand.decoders import Reader
from samehand.errors import DecoderCrashError, DecoderTimeoutError
from samehand.isolation import IsolatedDecoder

from .metrics import DECODER_FAILURES, STAGES
from .tickets import check_ticket

_FAILURES = {
    DecoderCrashError: DECODER_FAILURES.labels("crash"),
    DecoderTimeoutError: DECODER_FAILURES.labels("timeout"),
}


class WatchedDecoder(IsolatedDecoder):
    @contextmanager
    def open(self, file: IO[bytes]) -> Iterator[Reader]:
        check_ticket()
        with super().open(file) as reader:

            def decode(index: int, reduction: int) -> Pixels:
                with STAGES.labels("decode").time():
                    return reader.decode(index, reduction)

            yield reader._replace(decode=decode)

    @contextmanager
    def turn(self, pixels: int) -> Iterator[None]:
        check_ticket()
        asked = time.perf_counter()
        with super().turn(pixels):
            STAGES.labels("budget").observe(time.perf_counter() - asked)
            check_ticket()
            with STAGES.labels("ink").time():
                yield

    def failed(self, error: DecoderCrashError | DecoderTimeoutError) -> None:
        _FAILURES[type(error)].inc()
